#include "launcher/cli/describe.h"

#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/cli/describe_file.h"
#include "launcher/cli/describe_here.h"
#include "launcher/cli/describe_long_run.h"
#include "launcher/cli/describe_mistakes.h"
#include "launcher/cli/describe_sites.h"
#include "launcher/cli/describe_sync.h"
#include "rsl/location.h"
#include "rsl/request.h"
#include "rsl/template.h"

#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void note(const struct command *command, const char *text)
{
    if (!command->options.quiet)
        log_line("%s", text);
}

/* Where a shell would find `name`, or else `name` itself. To free. */
static char *find_in_path(const char *name)
{
    const char *search = getenv("PATH");
    struct strv folders = {};
    char *found = nullptr;

    strv_split(&folders, search && !strchr(name, '/') ? search : "", ":");
    for (size_t i = 0; !found && i < folders.count; i++) {
        found = path_join(folders.items[i], name);
        if (access(found, X_OK) < 0) {
            free(found);
            found = nullptr;
        }
    }
    strv_clear(&folders);
    return found ? found : xstrdup(name);
}

static int locate_program(const char *program, enum choice stage, struct location *location,
                          struct error *err)
{
    bool relative = program[0] != '/' && strchr(program, '/');
    bool staged = !location_is_url(program) && (stage ? stage == CHOICE_YES : relative);
    char *path = staged ? find_in_path(program) : template_quote(program);
    int result =
        staged ? location_on_submit_host(path, location, err) : location_parse(path, location, err);

    free(path);
    return result < 0 ? -1 : location_check_program(program, err);
}

/* The first segment's --in, --out, --software and --setup each serve the segments that have none.
 */
static void inherit_from_first(struct command_segment *segment, const struct subjob *first)
{
    const struct subjob lent = {
        .inputs = first->inputs,
        .input_count = segment->subjob.input_count ? 0 : first->input_count,
        .outputs = first->outputs,
        .output_count = segment->subjob.output_count ? 0 : first->output_count,
        .software = first->software,
        .setup = first->setup,
    };

    if (!segment->inherits_nothing)
        subjob_inherit(&segment->subjob, &lent);
}

/* Add the options that apply to all segments. A segment's own setting wins. */
static void complete_segment(const struct command *command, struct command_segment *segment)
{
    struct subjob exported = {};

    if (segment != command->segments)
        inherit_from_first(segment, &command->segments[0].subjob);
    subjob_inherit(&segment->subjob, &command->shared);
    if ((segment->export_all ? segment->export_all : command->export_all) == CHOICE_YES)
        options_export_all(&exported.environment);
    exported.resources.ranks_per_node = command->segments[0].subjob.resources.ranks_per_node;
    subjob_inherit(&segment->subjob, &exported);
    subjob_merge_environment(&segment->subjob);
    subjob_clear(&exported);
}

/* At a local site, a relative -wdir starts where the caller is. */
static int anchor_directory(struct subjob *subjob, struct error *err)
{
    struct location folder;

    if (!subjob->directory || subjob->directory[0] == '/'
        || template_uses(subjob->directory, "HOME"))
        return 0;
    char *path = template_unquote(subjob->directory, strlen(subjob->directory));
    int result = location_on_submit_host(path, &folder, err);
    free(path);
    if (result < 0)
        return -1;
    free(subjob->directory);
    subjob->directory = template_quote(folder.path);
    free(folder.path);
    return 0;
}

static int add_programs(struct command *command, struct job *job, struct error *err)
{
    for (size_t i = 0; i < command->segment_count; i++) {
        struct subjob *subjob = ARRAY_APPEND(job->subjobs, job->subjob_count);
        subjob->appnum = (long)i;
        subjob->count = command->segments[i].subjob.count;
        if (locate_program(command->segments[i].program, command->stage, &subjob->executable, err)
            < 0)
            return -1;
    }
    return 0;
}

static struct job *read_job_file(const struct command *command, struct error *err)
{
    struct job *job = describe_read_file(command->job_file, err);

    for (size_t i = 0; job && i < job->notes.count; i++)
        note(command, job->notes.items[i]);
    return job;
}

/* The job before sites and options are applied: from the job file, or one sub-job per segment. */
static struct job *read_outline(struct command *command, struct error *err)
{
    if (command->job_file && command->stage) {
        error_format(err,
                     "-stage and -nostage go with a program; in a job file, $(HERE)/app is staged");
        return nullptr;
    }
    if (command->job_file && command->segments[0].subjob.count)
        note(command, "-n is ignored, since the job file gives the counts");
    if (command->job_file)
        return read_job_file(command, err);
    struct job *job = xcalloc(1, sizeof *job);
    if (add_programs(command, job, err) == 0)
        return job;
    job_destroy(job);
    return nullptr;
}

/* Options fill in what the outline leaves out. */
static int apply_options(struct command *command, struct job *job, struct error *err)
{
    size_t bytes = 0;

    for (size_t i = 0; i < job->subjob_count; i++) {
        struct command_segment *segment = &command->segments[command->job_file ? 0 : i];
        if (i == 0 || !command->job_file)
            complete_segment(command, segment);
        if (command->options.local && anchor_directory(&segment->subjob, err) < 0)
            return -1;
        for (struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative) {
            subjob_inherit(choice, &segment->subjob);
            subjob_merge_environment(choice);
            if (describe_count_bytes(&bytes, choice, err) < 0)
                return -1;
        }
    }
    if (command->name) {
        free(job->name);
        job->name = xstrdup(command->name);
    }
    job->dry_run |= command->dry_run || command->options.explain || command->options.draw;
    /* A dry run must not open these files, which would empty what an earlier run wrote there. */
    if (job->dry_run)
        command->options.output_path = command->options.error_path = nullptr;
    if (command->job_file)
        request_default_directories(job, command->options.local);
    return 0;
}

/* Counts each sub-job as the largest of its alternatives. */
static int64_t count_ranks(const struct job *job)
{
    int64_t total = 0;

    for (size_t i = 0; i < job->subjob_count; i++) {
        long most = 0;
        for (const struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            most = choice->count > most ? choice->count : most;
        total += most;
    }
    return total;
}

static int check_ranks(const struct command *command, const struct job *job, struct error *err)
{
    int64_t ranks = count_ranks(job);

    if (ranks > JOB_MAX_RANKS)
        return error_set(err, "the job has more than the limit of %d ranks", JOB_MAX_RANKS);
    if (command->options.stdin_rank >= ranks)
        return error_set(err, "--stdin: there is no rank %ld; the last is %ld",
                         command->options.stdin_rank, (long)ranks - 1);
    return 0;
}

/* Beside other sites too, a program that runs here starts where the caller is. */
static int anchor_here(const struct command *command, struct job *job, struct error *err)
{
    for (size_t i = 0; !command->options.local && !command->job_file && i < job->subjob_count;
         i++) {
        struct subjob *subjob = &job->subjobs[i];
        if (!describe_is_here(command, subjob))
            continue;
        if (subjob->directory) {
            if (anchor_directory(subjob, err) < 0)
                return -1;
            continue;
        }
        char *current = getcwd(nullptr, 0);
        if (!current)
            return error_set(err,
                             "cannot tell the current directory: %m; change to one that exists");
        subjob->directory = template_quote(current);
        free(current);
    }
    return 0;
}

static struct job *build_job(struct command *command, struct error *err)
{
    struct job *job = read_outline(command, err);
    struct machines shared = {};

    if (job
        && (describe_find_sites(command, job, &shared, err) < 0
            || apply_options(command, job, err) < 0 || describe_deal(command, &shared, job, err) < 0
            || anchor_here(command, job, err) < 0 || check_ranks(command, job, err) < 0
            || describe_long_run(command, job, err) < 0)) {
        job_destroy(job);
        job = nullptr;
    }
    machines_clear(&shared);
    return job;
}

static void note_shared_cores(const struct command *command, const struct job *job)
{
    cpu_set_t cores;

    if (!command->names_no_site || command->names_nodes || command->batch.system)
        return;
    if (getenv("HYDRA_HOST_FILE"))
        note(command,
             "HYDRA_HOST_FILE is read only with --nodes, so every rank runs on this machine");
    if (sched_getaffinity(0, sizeof cores, &cores) < 0 || count_ranks(job) <= CPU_COUNT(&cores))
        return;
    char *text =
        xasprintf("no sites were given, so %ld ranks share this machine's %d core%s; name "
                  "sites with -hosts or -machinefile, or say --local",
                  (long)count_ranks(job), CPU_COUNT(&cores), CPU_COUNT(&cores) == 1 ? "" : "s");
    note(command, text);
    free(text);
}

static bool is_among(const struct transfer *inputs, size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(inputs[i].near, ".") == 0 || path_lies_within(path, inputs[i].near))
            return true;
    return false;
}

static bool is_sent(const struct subjob *subjob, const char *argument)
{
    if (subjob->sync.place != PLACE_NONE)
        return true;
    while (strncmp(argument, "./", 2) == 0)
        argument += 2;
    if (is_among(subjob->inputs, subjob->input_count, argument)
        || is_among(subjob->checkpoints, subjob->checkpoint_count, argument))
        return true;
    for (size_t i = 0; i < subjob->output_count; i++)
        if (strcmp(subjob->outputs[i].near, argument) == 0)
            return true;
    return false;
}

/* Warn of an argument that names a file here which is not sent: the job's folder starts empty. */
static void note_unsent_file(const struct command *command, const struct job *job)
{
    for (const struct subjob *subjob = job->subjobs; subjob < job->subjobs + job->subjob_count;
         subjob++) {
        for (size_t i = 0; !subjob->directory && i < subjob->arguments.count; i++) {
            const char *argument = subjob->arguments.items[i];
            struct stat status;
            if (argument[0] == '/' || stat(argument, &status) < 0 || !S_ISREG(status.st_mode)
                || is_sent(subjob, argument))
                continue;
            char *text = xasprintf("%s is a file here, and is not sent to the sites; if the "
                                   "program reads it, add --in %s%s",
                                   argument, argument, strchr(argument, '=') ? "=./" : "");
            note(command, text);
            free(text);
            return;
        }
    }
}

/* -genvnone says that the user knows. */
static void note_unsent_variables(const struct command *command, const struct job *job)
{
    struct strv names = {};

    for (size_t i = 0; !names.count && command->export_all != CHOICE_NO && i < job->subjob_count;
         i++)
        if (!describe_is_here(command, &job->subjobs[i]))
            options_list_unsent(&job->subjobs[i], &names);
    if (!names.count)
        return;
    char *list = xstrdup(names.items[0]);
    for (size_t i = 1; i < names.count; i++)
        replace_text(&list, xasprintf("%s,%s", list, names.items[i]));
    char *text = xasprintf("%s %s set here, and not sent to the sites; add -genvlist %s, or "
                           "-genvnone to say that this is meant",
                           list, names.count == 1 ? "is" : "are", list);
    note(command, text);
    free(text);
    free(list);
    strv_clear(&names);
}

/* A rank without its variables starts MPI as a world of one, and nothing else would tell. */
static void note_emptied_environment(const struct command *command, const struct job *job)
{
    for (size_t i = 0; i < command->segment_count; i++) {
        const struct command_segment *segment = &command->segments[i];
        const char *option =
            segment->subjob.arguments.count ? segment->subjob.arguments.items[0] : "";
        if (segment->program && strcmp(basename(segment->program), "env") == 0
            && (!strcmp(option, "-i") || !strcmp(option, "-")
                || !strcmp(option, "--ignore-environment"))
            && count_ranks(job) > 1) {
            note(command,
                 "env -i removes the variables by which MPI finds the job, so each rank of "
                 "an MPI program would run alone; remove single ones with env -u");
            return;
        }
    }
}

/* Do not stage programs, so that, as under mpiexec, each finds the files that lie beside it. */
static void run_programs_in_place(const struct command *command, struct job *job)
{
    for (size_t i = 0; i < job->subjob_count; i++) {
        struct location *program = &job->subjobs[i].executable;
        if (program->place != PLACE_SUBMIT || !describe_is_here(command, &job->subjobs[i]))
            continue;
        char *path = program->path;
        *program = (struct location){.place = PLACE_SITE, .path = template_quote(path)};
        free(path);
    }
}

/* Warn if the program looks like a mistake. A site may have a program that this machine lacks, so
 * only a plain local job is refused. */
static int doubt_program(const struct command *command, const struct job *job, struct error *err)
{
    const struct command_segment *first = &command->segments[0];
    const struct subjob *subjob = &job->subjobs[0];
    char *path = find_in_path(first->program);
    bool is_here = access(path, X_OK) == 0;
    bool stands_alone = command->segment_count == 1 && !first->subjob.count;

    free(path);
    if (is_here || location_is_url(first->program)
        || describe_doubt_program(first->program, stands_alone, err) == 0)
        return 0;
    if (command->options.local && !subjob->setup && !subjob->directory
        && !strv_get(&subjob->environment, "PATH"))
        return -1;
    note(command, err->text);
    return 0;
}

struct job *describe_job(struct command *command, struct error *err)
{
    struct job *job = build_job(command, err);

    if (job
        && (describe_sync(job, err) < 0
            || (!command->job_file && doubt_program(command, job, err) < 0))) {
        job_destroy(job);
        return nullptr;
    }
    if (job && command->options.local)
        describe_name_local_sites(job);
    for (size_t i = 0; job && i < command->notes.count; i++)
        note(command, command->notes.items[i]);
    if (job)
        note_emptied_environment(command, job);
    if (job && command->options.local_by_default)
        note_shared_cores(command, job);
    if (job && !command->job_file && !command->stage) {
        run_programs_in_place(command, job);
        describe_sync_programs(job);
    }
    if (job && !command->options.local) {
        note_unsent_file(command, job);
        note_unsent_variables(command, job);
    }
    return job;
}

int describe_print_rsl(struct command *command, struct error *err)
{
    struct job *job = build_job(command, err);

    if (!job)
        return -1;
    if (command->options.local && job->subjobs[0].contact)
        puts("(* Run this with gridrun --local. *)");
    request_write(job, command->options.local, stdout);
    job_destroy(job);
    return 0;
}
