#include "gram/node/program.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/install/software.h"
#include "gram/node/environment.h"
#include "gram/node/executable.h"
#include "gram/node/limits.h"
#include "gram/node/linkage.h"
#include "gram/node/node_files.h"
#include "gram/node/setup.h"
#include "gram/node_protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct program {
    struct node *node;
    const struct node_program *description;
    struct command_line line;
    const char *working_directory;
    time_t created;
    char *name; /* as the job gives it, or the path of the staged file */
    bool settled;
    int problem_code; /* 0 if there is none */
    struct error problem;

    struct setup *setup;
    struct linkage *linkage;
};

static void settle(struct program *program, int problem_code)
{
    program->settled = true;
    program->problem_code = problem_code;
    node_wake(program->node);
}

static void linkage_checked(void *context, int code, const char *why)
{
    struct program *program = context;

    error_format(&program->problem, "%s", why);
    settle(program, code);
}

static int check_input(const char *path, struct error *err)
{
    struct stat status;

    if (!path || (access(path, R_OK) == 0 && stat(path, &status) == 0 && !S_ISDIR(status.st_mode)))
        return 0;
    error_format(err, "cannot read the job's stdin from %s: %s; correct the path", path,
                 access(path, R_OK) == 0 ? "it is a folder" : strerror(errno));
    return EXIT_GRIDRUN;
}

static bool has_moved(const struct program *program)
{
    return program->line.directory != program->working_directory;
}

static int find_executable(struct program *program)
{
    struct command_line *line = &program->line;
    bool directory_first = program->description->directory_first;
    int code = executable_find(program->name, program->working_directory, directory_first,
                               &line->environment, &line->path, &program->problem);

    if (code != EXIT_NOT_FOUND || !has_moved(program))
        return code;
    free(line->path);
    line->path = nullptr;
    return executable_find(program->name, line->directory, directory_first, &line->environment,
                           &line->path, &program->problem);
}

/* A program that was sent may be linked to the tree's libraries by their old path. The tree's own
 * programs find theirs, and the system's must not be given them. */
static void enter_software(struct program *program)
{
    char *tree = files_locate(program->node->files, program->description, FILE_SOFTWARE);
    char *own =
        strchr(program->name, '/') ? path_join(program->working_directory, program->name) : nullptr;

    if (tree)
        software_enter(tree, own && !executable_is_script(own), &program->line.environment);
    free(own);
    free(tree);
}

static void check(struct program *program)
{
    struct command_line *line = &program->line;
    int code = EXIT_GRIDRUN;

    if (environment_complete(program->node, program->description, &line->environment,
                             &program->problem)
        == 0) {
        enter_software(program);
        code = find_executable(program);
    }
    if (code == 0)
        code = executable_check(line->path, program->node->orders->routes, &program->problem);
    if (code == 0 && limits_check(program->node, line, &program->problem) < 0)
        code = EXIT_GRIDRUN;
    if (code == 0)
        code = check_input(line->input, &program->problem);
    /* A program may use its first argument to find its own file. */
    bool name_misleads = code == 0 && has_moved(program) && strchr(program->name, '/');
    strv_add(&line->arguments, name_misleads ? line->path : program->name);
    strv_add_all(&line->arguments, program->description->arguments.items);
    if (code == 0)
        program->linkage = linkage_check(program->node, line, program->description->stage_libraries,
                                         linkage_checked, program);
    else
        settle(program, code);
}

static void set_up(struct program *program)
{
    const char *script = program->description->setup;

    environment_begin(program->node, program->line.directory, &program->line.environment);
    if (!script)
        check(program);
    else if (!(program->setup = setup_start(script, program->line.directory,
                                            &program->line.environment, &program->problem)))
        settle(program, EXIT_GRIDRUN);
}

void program_reap(struct program *program, pid_t pid, int status)
{
    if (!program->setup || !setup_is_process(program->setup, pid))
        return;
    struct command_line *line = &program->line;
    line->shell = setup_finish(program->setup, status, &line->environment, &program->problem);
    if (!line->shell) {
        settle(program, EXIT_GRIDRUN);
        return;
    }
    if (!file_is_same(line->shell->directory, line->directory))
        line->directory = line->shell->directory;
    check(program);
}

/* A staged file, or else the one at the site. To free. */
static char *locate(const struct program *program, enum file_role role, const char *at_site)
{
    char *staged = files_locate(program->node->files, program->description, role);

    return staged ? staged : xstrdup(at_site);
}

static int begin(struct program *program, struct error *err)
{
    const char *problem = files_problem(program->node->files, program->line.program->subjob);

    program->name = locate(program, FILE_PROGRAM, program->description->executable);
    if (problem || !program->name)
        return error_set(err, "%s", problem ? problem : "the job's program was not sent");
    char *input = locate(program, FILE_STDIN, program->description->input);
    program->line.input = input ? path_join(program->line.directory, input) : nullptr;
    free(input);
    set_up(program);
    return 0;
}

struct program *program_create(struct node *node, const struct node_program *description)
{
    struct program *program = xcalloc(1, sizeof *program);

    program->node = node;
    program->description = description;
    program->working_directory = description->directory;
    program->created = time(nullptr);
    program->line = (struct command_line){
        .program = description,
        .directory = program->working_directory,
    };
    if (begin(program, &program->problem) < 0)
        settle(program, EXIT_GRIDRUN);
    return program;
}

bool program_is_settled(const struct program *program)
{
    return program->settled;
}

void program_report(const struct program *program, struct node_ready *ready)
{
    if (program->problem_code)
        *ARRAY_APPEND(ready->problems, ready->problem_count) = (struct node_problem){
            program->description->subjob, program->problem_code, program->problem.text};
    else if (program->linkage)
        linkage_report(program->linkage, ready);
}

/* The file that has the name of `output`, but in the ranks' folder, if it is new. To free. */
static char *find_stray(const struct program *program, const char *output)
{
    enum { CLOCK_SKEW_SECONDS = 60 }; /* of a file server */
    size_t length = strlen(program->working_directory);
    struct stat status;

    if (strncmp(output, program->working_directory, length) != 0 || output[length] != '/')
        return nullptr;
    char *stray = xasprintf("%s%s", program->line.directory, output + length);
    if (stat(stray, &status) == 0 && !file_is_same(stray, output)
        && (S_ISDIR(status.st_mode) || status.st_ctime >= program->created - CLOCK_SKEW_SECONDS))
        return stray;
    free(stray);
    return nullptr;
}

void program_note_stray_outputs(const struct program *program)
{
    for (size_t i = 0; has_moved(program) && i < program->description->file_count; i++) {
        const struct node_file *file = &program->description->files[i];
        char *stray = file->role == FILE_OUTPUT ? find_stray(program, file->path) : nullptr;
        struct error note;
        if (stray) {
            error_format(
                &note,
                "%s was not fetched: the setup changed folder, and --out starts from the job's "
                "working directory; give --out that path, or use -wdir instead of cd",
                stray);
            node_tell(program->node, MESSAGE(node_note, note.text));
        }
        free(stray);
    }
}

const struct command_line *program_command_line(const struct program *program)
{
    return &program->line;
}

void program_destroy(struct program *program)
{
    setup_destroy(program->setup);
    linkage_destroy(program->linkage);
    strv_clear(&program->line.arguments);
    strv_clear(&program->line.environment);
    free(program->line.path);
    free(program->line.input);
    free(program->name);
    free(program);
}
