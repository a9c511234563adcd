#include "launcher/check/trial.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "common/util/text.h"
#include "launcher/check/tester/contract.h"
#include "rsl/request.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 16 << 20, ERRORS_READ = 64 << 10 };
/* gridrun enforces its own limits. We allow it this much more for transfers, and for cancelling. */
static const double SPARE_SECONDS = 120, CANCEL_SECONDS = 15;

struct trials {
    const struct options *options;
    char *gridrun, *folder;
    char *job, *report, *output, *errors; /* paths, used again by each trial */
    sigset_t signals, mask_before;
    int interruption;
};

static void hold_signals(struct trials *trials)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};

    sigemptyset(&trials->signals);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&trials->signals, endings[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&trials->signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &trials->signals, &trials->mask_before);
}

struct trials *trials_create(const struct options *options, struct error *err)
{
    struct trials *trials = xcalloc(1, sizeof *trials);
    char *pattern = path_join(folder_for_temporaries(), "gridcheck-XXXXXX");

    trials->options = options;
    hold_signals(trials);
    if ((trials->gridrun = path_of_component("gridrun", err))
        && (!mkdtemp(pattern) || !(trials->folder = realpath(pattern, nullptr))))
        error_format(err, "cannot make a temporary folder: %m; set TMPDIR to a place for it");
    free(pattern);
    if (!trials->folder) {
        trials_destroy(trials);
        return nullptr;
    }
    trials->job = path_join(trials->folder, "job.rsl");
    trials->report = path_join(trials->folder, "report.json");
    trials->output = path_join(trials->folder, "output");
    trials->errors = path_join(trials->folder, "errors");
    return trials;
}

char *trials_write(const struct trials *trials, const char *name, const char *text,
                   struct error *err)
{
    char *path = path_join(trials->folder, name);

    if (file_replace(path, text, strlen(text), S_IRWXU, err) == 0)
        return path;
    free(path);
    return nullptr;
}

static int write_job(const struct trials *trials, const struct job *job, struct error *err)
{
    FILE *file = fopen(trials->job, "we");

    if (file)
        request_write(job, trials->options->local, file);
    if (!file || fclose(file) != 0)
        return error_set(err, "cannot write %s: %m; set TMPDIR to a place with room", trials->job);
    return 0;
}

static void write_command(const struct trials *trials, const struct trial_request *request,
                          double seconds, struct strv *command)
{
    const struct options *options = trials->options;

    strv_add_all(command,
                 (char *[]){trials->gridrun, "--quiet", "--name=gridcheck", "--stdin=none",
                            "--report", trials->report, "--error", trials->errors, "--output",
                            request->discards_output ? "/dev/null" : trials->output, nullptr});
    strv_take(command, xasprintf("--timeout=%f", seconds));
    strv_take(command, xasprintf("--connect-timeout=%f", options->connect_timeout));
    strv_take(command, xasprintf("--start-timeout=%f", options->start_timeout));
    strv_take(command, xasprintf("--queue-timeout=%f", options->queue_timeout));
    strv_take(command, xasprintf("--lease=%f", options->lease));
    if (options->local)
        strv_add(command, "--local");
    if (options->no_compression)
        strv_add(command, "--compress=off");
    if (options->overlay)
        strv_take(command, xasprintf("--overlay=%s", options->overlay));
    if (request->routes == ROUTES_TCP)
        strv_add(command, "--route=tcp");
    if (request->routes != ROUTES_WITH_COLLECTIVES)
        strv_add(command, "--collectives=native");
    if (request->mpi != MPI_MODE_AUTO)
        strv_add(command, request->mpi == MPI_MODE_DIRECT ? "--mpi=direct" : "--mpi=carried");
    strv_add(command, trials->job);
}

/* Returns whether the process has ended; if not, the time is up or we were interrupted. */
static bool await(struct trials *trials, pid_t pid, double seconds, int *status)
{
    const double deadline = time_monotonic() + seconds;

    while ((*status = subprocess_wait(pid, 0)) < 0) {
        int number = sigtimedwait(&trials->signals, nullptr, &(struct timespec){.tv_sec = 1});
        if (number > 0 && number != SIGCHLD) {
            trials->interruption = number;
            return false;
        }
        if (time_monotonic() > deadline)
            return false;
    }
    return true;
}

/* Returns its wait status, or -1 with `err` set. */
static int run_gridrun(struct trials *trials, const struct trial_request *request, int messages,
                       struct error *err)
{
    const struct options *options = trials->options;
    const double seconds = options->timeout ? options->timeout : request->seconds;
    const double limit = options->connect_timeout + options->start_timeout + options->queue_timeout
                         + seconds + options->lease + SPARE_SECONDS;
    struct strv command = {};
    int status = 0;

    write_command(trials, request, seconds, &command);
    /* Run it in the foreground, so that ssh can ask questions. If we die, its job is cancelled. */
    pid_t pid = subprocess_start(
                    &(struct process_spec){.arguments = command.items,
                                           .environment = environ,
                                           .fds = (int[]){PROCESS_NULL, PROCESS_NULL, messages},
                                           .fd_count = 3,
                                           .in_foreground = true},
                    err)
                    .pid;
    strv_clear(&command);
    if (pid < 0)
        return error_set(err, "%s; install gridrun again", err->text);
    if (await(trials, pid, limit, &status))
        return status;
    kill(pid, SIGTERM);
    if (!await(trials, pid, CANCEL_SECONDS, &status)) {
        kill(pid, SIGKILL);
        subprocess_wait(pid, INFINITY);
    }
    return error_set(err, "the job had not ended after %s", duration_format(limit).text);
}

static char *find_line(const char *text, const char *label)
{
    for (const char *at = text; *at; at += strcspn(at, "\n"), at += *at != '\0') {
        if (text_after(at, label))
            return xstrndup(at + strlen(label), strcspn(at + strlen(label), "\n"));
    }
    return nullptr;
}

char *trial_find_line(const struct trial *trial, const char *label)
{
    return find_line(trial->output, label);
}

/* gridrun knows only that a rank has failed; what the ranks wrote may say why. */
static void add_last_words(const struct trials *trials, struct error *why)
{
    int errors = open(trials->errors, O_RDONLY | O_CLOEXEC);
    char *start = xcalloc(ERRORS_READ + 1, 1);
    bool has_any = errors >= 0 && read(errors, start, ERRORS_READ) > 0;
    char *ours = find_line(start, TESTER_FAILURE);
    struct error last;

    if (ours) {
        error_format(why, "%s", ours);
    } else if (has_any) {
        subprocess_explain_end("it", errors, 0, &last);
        error_format(why, "%.*s, after \"%.200s\"", (int)strcspn(why->text, ";"), why->text,
                     last.text);
    }
    if (errors >= 0)
        close(errors);
    free(ours);
    free(start);
}

static bool has_one_site(const json_t *subjobs)
{
    for (size_t i = 1; i < json_array_size(subjobs); i++)
        if (!json_equal(json_object_get(json_array_get(subjobs, i), "site"),
                        json_object_get(json_array_get(subjobs, 0), "site")))
            return false;
    return true;
}

static void read_outcome(const struct trials *trials, int status, int messages, struct trial *trial)
{
    struct error ignored;

    trial->report = json_read_file(trials->report, &ignored);
    trial->output = file_read(trials->output, OUTPUT_LIMIT, nullptr, &ignored);
    trial->passed = status == 0;
    trial->started = json_get_string(trial->report, "started");
    /* The caller names the site of a job that has only one. */
    bool is_named = has_one_site(json_object_get(trial->report, "subjobs"));
    const char *message = json_get_string(trial->report, is_named ? "error_cause" : "error");
    const char *reason = json_get_string(trial->report, "reason");
    if (!message || !reason) {
        subprocess_explain_end("it", messages, status, &trial->why);
        return;
    }
    trial->reason = failure_reason_parse(reason);
    error_format(&trial->why, "%s", message);
    if (trial->reason == REASON_EXIT || trial->reason == REASON_SIGNAL
        || trial->reason == REASON_ABORT)
        add_last_words(trials, &trial->why);
}

void trial_run(struct trials *trials, const struct trial_request *request, struct trial *trial)
{
    int messages = subprocess_create_capture(), status = -1;

    *trial = (struct trial){.reason = REASON_SITE, .why = {"it was interrupted"}};
    unlink(trials->report);
    unlink(trials->output);
    unlink(trials->errors);
    if (!trials->interruption && write_job(trials, request->job, &trial->why) == 0)
        status = run_gridrun(trials, request, messages, &trial->why);
    if (status >= 0)
        read_outcome(trials, status, messages, trial);
    if (!trial->output)
        trial->output = xstrdup("");
    close(messages);
    job_destroy(request->job);
}

void trial_clear(struct trial *trial)
{
    json_decref(trial->report);
    free(trial->output);
}

int trials_interruption(const struct trials *trials)
{
    return trials->interruption;
}

void trials_destroy(struct trials *trials)
{
    if (!trials)
        return;
    if (trials->folder)
        file_remove_tree(trials->folder);
    sigprocmask(SIG_SETMASK, &trials->mask_before, nullptr);
    free(trials->gridrun);
    free(trials->folder);
    free(trials->job);
    free(trials->report);
    free(trials->output);
    free(trials->errors);
    free(trials);
}
