#include "gram/node/program.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/rest.h"
#include "gass/manifest.h"
#include "gass/transfer.h"
#include "gram/node/environment.h"
#include "gram/node/executable.h"
#include "gram/node/setup.h"
#include "gram/node/shares.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct program {
    struct node *node;
    json_t *description;
    struct command_line line;
    char *name; /* as the job gives it, or the path of the staged file */
    bool made_directory, settled;
    int problem_code; /* 0 if there is none */
    struct error problem;

    struct channel *download;
    struct incoming *incoming;
    struct setup *setup;
};

static void settle(struct program *program, int problem_code)
{
    program->settled = true;
    program->problem_code = problem_code;
    node_wake(program->node);
}

static void check(struct program *program)
{
    struct command_line *line = &program->line;
    int code = EXIT_GRIDRUN;

    if (environment_complete(program->node, program->description, &line->environment,
                             &program->problem)
        == 0)
        code = executable_find(program->name, line->directory,
                               json_get_flag(program->description, "directory_first"),
                               &line->environment, &line->path, &program->problem);
    if (code == 0)
        code = executable_check(line->path, json_get_flag(program->node->orders, "routes"),
                                &program->problem);
    if (code == 0 && shares_check(program->node, line, &program->problem) < 0)
        code = EXIT_GRIDRUN;
    words_add(&line->arguments, program->name);
    json_words_value(json_object_get(program->description, "arguments"), &line->arguments);
    settle(program, code);
}

static void set_up(struct program *program)
{
    char *script = json_get_bytes(program->description, "setup");

    environment_begin(program->node, program->line.directory, &program->line.environment);
    if (!script)
        check(program);
    else if (!(program->setup = setup_start(script, program->line.directory,
                                            &program->line.environment, &program->problem)))
        settle(program, EXIT_GRIDRUN);
    free(script);
}

void program_reap(struct program *program, pid_t pid, int status)
{
    if (!program->setup || !setup_is_process(program->setup, pid))
        return;
    if (setup_finish(program->setup, status, &program->line.environment, &program->problem) < 0)
        settle(program, EXIT_GRIDRUN);
    else
        check(program);
}

static void continue_download(void *context)
{
    struct program *program = context;
    int result = rest_check_start(program->download, &program->problem);

    if (result > 0)
        result = incoming_take(program->incoming, program->download, &program->problem);
    if (result == 0)
        return;
    channel_drop(&program->download);
    if (result > 0) {
        set_up(program);
        return;
    }
    error_prefix(&program->problem, "cannot fetch the program from the head");
    settle(program, EXIT_GRIDRUN);
}

static int start_download(struct program *program, json_t *staged, struct error *err)
{
    static const struct channel_handlers handlers = {continue_download, NULL, continue_download};
    char *folder = xasprintf("%s/%ld", program->node->folder, program->line.subjob);
    char *on_head = program->name;
    struct manifest_entry entry;

    program->name = path_join(folder, basename(on_head));
    free(on_head);
    if (manifest_entry_from_json(staged, &entry, err) == 0
        && folder_create(folder, S_IRWXU, err) == 0)
        program->incoming = incoming_create(program->name, S_IRWXU, &entry.digest, entry.size, err);
    free(folder);
    if (!program->incoming)
        return -1;
    program->download =
        rest_open(program->node->manager, "GET", "/files/%ld", json_get_integer(staged, "index"));
    channel_end(program->download);
    channel_watch(program->download, &handlers, program);
    return 0;
}

/* A node that shares no files with its head makes the job's own folder for itself. */
static int enter_directory(struct program *program, struct error *err)
{
    struct command_line *line = &program->line;

    if (json_get_flag(program->description, "own_directory") && access(line->directory, F_OK) < 0) {
        if (folder_create(line->directory, S_IRWXU, err) < 0)
            return error_set(err, "%s; give -wdir a folder that the nodes have", err->text);
        program->made_directory = true;
    }
    char *inside = path_join(line->directory, ".");
    int result = access(inside, X_OK);
    if (result < 0)
        error_format(err, "cannot work in %s: %m; create it there, or name another directory",
                     line->directory);
    free(inside);
    return result;
}

static int begin(struct program *program, struct error *err)
{
    json_t *staged = json_object_get(program->description, "staged");

    program->name = staged ? json_get_bytes(staged, "path")
                           : json_get_bytes(program->description, "executable");
    if (!program->name || !program->line.directory)
        return error_set(err, "the job's program was not sent");
    if (enter_directory(program, err) < 0)
        return -1;
    if (staged && !program->node->sees_spool)
        return start_download(program, staged, err);
    set_up(program);
    return 0;
}

struct program *program_create(struct node *node, json_t *description)
{
    struct program *program = xcalloc(1, sizeof *program);

    program->node = node;
    program->description = description;
    program->line = (struct command_line){
        .subjob = json_get_integer(description, "subjob"),
        .appnum = json_get_integer(description, "appnum"),
        .cpus_per_rank = json_get_integer(description, "cpus_per_rank"),
        .bind_to = json_get_string(description, "bind_to"),
        .directory = json_get_bytes(description, "directory"),
    };
    if (begin(program, &program->problem) < 0)
        settle(program, EXIT_GRIDRUN);
    return program;
}

bool program_is_settled(const struct program *program)
{
    return program->settled;
}

json_t *program_problem(const struct program *program)
{
    if (!program->problem_code)
        return NULL;
    return json_pack("{sI si so}", "subjob", (json_int_t)program->line.subjob, "code",
                     program->problem_code, "message", json_text(program->problem.text));
}

const struct command_line *program_command_line(const struct program *program)
{
    return &program->line;
}

void program_destroy(struct program *program)
{
    /* Only if it is empty: results are never thrown away. */
    if (program->made_directory)
        rmdir(program->line.directory);
    setup_destroy(program->setup);
    incoming_destroy(program->incoming);
    channel_destroy(program->download);
    words_clear(&program->line.arguments);
    words_clear(&program->line.environment);
    free(program->line.directory);
    free(program->line.path);
    free(program->name);
    free(program);
}
