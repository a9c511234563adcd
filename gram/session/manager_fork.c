#include "gram/session/manager_fork.h"

#include "common/io/local_socket.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "gram/monitor_client.h"
#include "gram/spool/claim.h"
#include "gram/spool/local_results.h"
#include "gram/spool/site_record.h"
#include "gram/spool/tunnel.h"
#include "protocol/journal.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REGISTRY_FD = MONITOR_FD + 1, API_FD, JOURNAL_FD };

static _Noreturn void become_manager(struct manager_start *start)
{
    const int fds[] = {PROCESS_NULL,           PROCESS_NULL,      STDERR_FILENO, MONITOR_FD,
                       start->registry_socket, start->api_socket, start->journal};

    subprocess_keep_fds(fds, COUNT_OF(fds), true);
    start->registry_socket = start->recovery ? -1 : REGISTRY_FD;
    start->api_socket = API_FD;
    start->journal = JOURNAL_FD;
    setsid();
    signal(SIGCHLD, SIG_DFL);
    owner_start_heartbeat(start->owner);
    struct tunnel_server *tunnels = start->login->kind != SITE_AGENT
                                        ? tunnel_server_start(start->folder, RECORD_API_SOCKET)
                                        : NULL;
    int status = manager_run(start);
    close(API_FD);
    close(JOURNAL_FD);
    owner_release(start->owner); /* exiting can be slow, and another manager may be waiting */
    tunnel_server_stop(tunnels);
    exit(status);
}

static int listen_and_fork(struct manager_start *start, struct error *err)
{
    char *stale = path_join(start->folder, RECORD_API_SOCKET);

    unlink(stale);
    free(stale);
    start->api_socket =
        local_socket_listen(start->folder, RECORD_API_SOCKET, SOCK_STREAM | SOCK_NONBLOCK);
    if (start->api_socket < 0)
        return error_set(err, "cannot make a socket in %s: %m", start->folder);
    pid_t pid = fork();
    if (pid < 0)
        error_format(err, "the site cannot start the job's manager: %m; try again later");
    else
        owner_pass_to_child(start->owner, pid);
    if (pid == 0)
        become_manager(start);
    if (pid > 0)
        start->owner = NULL;
    close(start->api_socket);
    return pid < 0 ? -1 : 0;
}

static int start_manager(struct manager_start *start, struct error *err)
{
    start->journal = journal_open(start->folder, err);
    if (start->journal < 0)
        return -1;
    /* A session of an older version, still running after an upgrade, takes a job for dead unless
     * its journal is locked. */
    flock(start->journal, LOCK_EX | LOCK_NB);
    int result = listen_and_fork(start, err);
    close(start->journal);
    return result;
}

int manager_fork(struct manager_start *start, struct error *err)
{
    int claimed = claim_take(start->folder, &start->owner, err), result = -1;

    if (claimed == 0)
        error_format(err, "the job's folder %s is in use; submit the job again", start->folder);
    if (claimed > 0 && record_write(start->folder, start->record, err) == 0)
        result = start_manager(start, err);
    owner_release(start->owner);
    return result;
}

/* The last manager may have written the job's files on another host. */
static void refresh_files(const char *folder)
{
    static const char *const names[] = {JOURNAL_FILE, RECORD_SUBMISSION_FILE, RECORD_OUTPUT_FILE,
                                        RECORD_RESULTS_FILE, RECORD_API_SOCKET};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = path_join(folder, names[i]);
        file_refresh(path);
        free(path);
    }
}

/* Refuse for a while if another login node has the results. The launcher then logs in again, and
 * may land on that node. */
static int await_better_host(const struct manager_start *start, struct error *err)
{
    return json_get_flag(start->record, "collected")
               ? 0
               : local_results_await_host(start->folder, start->submission->plan.lease, err);
}

static int recover(struct manager_start *start, struct error *err)
{
    char *path = path_join(start->folder, RECORD_SUBMISSION_FILE);
    json_t *submitted = json_read_file(path, err);
    struct submission *submission = submitted ? submission_from_json(submitted, err) : NULL;
    int status = 0;

    start->submission = submission;
    if (!submission) {
        error_prefix(err, "the job's manager has gone, and left too little to go on");
        status = 410;
    } else if (await_better_host(start, err) < 0 || start_manager(start, err) < 0) {
        status = 503;
    }
    submission_destroy(submission);
    json_decref(submitted);
    free(path);
    return status;
}

int manager_fork_recovery(const struct login *login, const char *folder, struct error *err)
{
    struct manager_start start = {
        .login = login, .folder = folder, .registry_socket = PROCESS_NULL, .recovery = true};
    int claimed = claim_take(folder, &start.owner, err);

    if (claimed <= 0)
        return claimed < 0 ? 503 : 0;
    refresh_files(folder);
    start.record = record_read(folder, login->subject, err);
    int status = start.record ? recover(&start, err) : 404;
    json_decref(start.record);
    owner_release(start.owner);
    return status;
}
