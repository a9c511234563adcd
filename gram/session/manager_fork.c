#include "gram/session/manager_fork.h"
#include "gass/install/runtime.h"

#include "common/io/address.h"
#include "common/io/local_socket.h"
#include "common/util/file.h"
#include "common/util/hex.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "gram/gateway/gateway_process.h"
#include "gram/monitor_client.h"
#include "gram/session/scheduler_module.h"
#include "gram/spool/claim.h"
#include "gram/spool/local_results.h"
#include "gram/spool/site_record.h"
#include "gram/spool/tunnel.h"
#include "protocol/journal.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GATEWAY_FD = MONITOR_FD + 1, HANDOVER_FD, JOURNAL_FD };

/* A file server may take minutes to come back, so a manager gets this long even under a short
 * lease. */
enum { MANAGER_PATIENCE_SECONDS = 600 };

/* Of each pair, the first is the manager's and the second the gateway's. */
struct job_sockets {
    int api, control[2], handover[2];
};

/* The lower of the site's limit and the user's, where 0 is none. */
static uint64_t choose_rate(const struct manager_start *start)
{
    uint64_t of_site = start->login->config->rate, of_user = start->submission->rate;

    return of_site && of_user ? MIN(of_site, of_user) : MAX(of_site, of_user);
}

[[noreturn]] static void become_gateway(const struct manager_start *start,
                                        const struct job_sockets *sockets)
{
    enum { MANAGER = STDERR_FILENO + 1, HANDOVER, API, REGISTRY };
    const int fds[] = {PROCESS_NULL,          PROCESS_NULL,         STDERR_FILENO,
                       sockets->control[1],   sockets->handover[1], sockets->api,
                       start->registry_socket};

    subprocess_keep_fds(fds, COUNT_OF(fds), true);
    setsid();
    process_set_name("gridrun-gateway");
    gateway_process_run(&(struct gateway_setup){
        .submission = start->submission,
        .node_key = start->node_key,
        .incarnation = JOURNAL_INCARNATION(owner_number(start->owner)),
        .has_agent = start->login->kind == SITE_AGENT,
        .rate = choose_rate(start),
        .patience = MAX(start->submission->plan.lease, MANAGER_PATIENCE_SECONDS),
        .manager_socket = MANAGER,
        .handover_socket = HANDOVER,
        .registry_socket = start->recovery ? -1 : REGISTRY,
        .api_socket = API,
    });
    exit(0);
}

[[noreturn]] static void become_manager(struct manager_start *start,
                                        const struct job_sockets *sockets)
{
    const int fds[] = {PROCESS_NULL,        PROCESS_NULL,         STDERR_FILENO, MONITOR_FD,
                       sockets->control[0], sockets->handover[0], start->journal};

    subprocess_keep_fds(fds, COUNT_OF(fds), true);
    start->registry_socket = -1;
    start->gateway_socket = GATEWAY_FD;
    start->handover_socket = HANDOVER_FD;
    start->journal = JOURNAL_FD;
    setsid();
    signal(SIGCHLD, SIG_DFL);
    /* This changes the environment, and so comes before any thread. */
    if (start->login->kind == SITE_SSH && start->service)
        scheduler_module_load(start->service->backend);
    owner_start_heartbeat(start->owner);
    struct tunnel_server *tunnels = start->login->kind != SITE_AGENT
                                        ? tunnel_server_start(start->folder, RECORD_API_SOCKET)
                                        : nullptr;
    runtime_keep_marking();
    int status = manager_run(start);
    close(JOURNAL_FD);
    owner_release(start->owner); /* exiting can be slow, and another manager may be waiting */
    tunnel_server_stop(tunnels);
    exit(status);
}

static int open_sockets(const char *folder, struct job_sockets *sockets, struct error *err)
{
    char *stale = path_join(folder, RECORD_API_SOCKET);

    unlink(stale);
    free(stale);
    sockets->api = local_socket_listen(folder, RECORD_API_SOCKET, SOCK_STREAM | SOCK_NONBLOCK);
    if (sockets->api < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets->control) < 0
        || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets->handover) < 0)
        return error_set(err, "cannot make a socket in %s: %m", folder);
    /* Files and output pass through these, whose buffers do not grow by themselves. */
    for (size_t end = 0; end < 2; end++)
        setsockopt(sockets->control[end], SOL_SOCKET, SO_SNDBUF, &(int){1 << 20}, sizeof(int));
    return 0;
}

static void close_sockets(const struct job_sockets *sockets)
{
    const int fds[] = {sockets->api, sockets->control[0], sockets->control[1], sockets->handover[0],
                       sockets->handover[1]};

    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

/* The gateway is not the manager's child, since a manager kills all of those to be rid of stray
 * ranks. If the second fork fails, the gateway finds its manager gone. */
static int fork_both(struct manager_start *start, const struct job_sockets *sockets,
                     struct error *err)
{
    pid_t pid = fork();

    if (pid == 0)
        become_gateway(start, sockets);
    if (pid < 0 || (pid = fork()) < 0)
        return error_set(err, "the site cannot start the job's manager: %m; try again later");
    owner_pass_to_child(start->owner, pid);
    if (pid == 0)
        become_manager(start, sockets);
    start->owner = nullptr;
    return 0;
}

static int listen_and_fork(struct manager_start *start, struct error *err)
{
    struct job_sockets sockets = {-1, {-1, -1}, {-1, -1}};
    int result = open_sockets(start->folder, &sockets, err);

    if (result == 0)
        result = fork_both(start, &sockets, err);
    close_sockets(&sockets);
    return result;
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

    hex_random(SUBMISSION_KEY_BYTES, start->node_key);
    start->port = start->login->kind == SITE_AGENT ? start->login->port
                                                   : address_of_socket(start->registry_socket).port;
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
    struct submission *submission = submitted ? submission_from_json(submitted, err) : nullptr;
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
