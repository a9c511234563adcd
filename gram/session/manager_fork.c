#include "gram/session/manager_fork.h"

#include "common/file.h"
#include "common/json.h"
#include "common/local_socket.h"
#include "common/memory.h"
#include "common/process.h"
#include "gram/keeper.h"
#include "gram/record.h"
#include "protocol/journal.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REGISTRY_FD = KEEPER_FD + 1, API_FD, JOURNAL_FD };
enum { LOCK_TRIES = 3000, LOCK_PAUSE_US = 1000 };

static _Noreturn void become_manager(struct manager_start *start)
{
    const int fds[] = {PROCESS_NULL,           PROCESS_NULL,      STDERR_FILENO, KEEPER_FD,
                       start->registry_socket, start->api_socket, start->journal};

    process_keep_fds(fds, COUNT_OF(fds), true);
    start->registry_socket = start->revival ? -1 : REGISTRY_FD;
    start->api_socket = API_FD;
    start->journal = JOURNAL_FD;
    setsid();
    signal(SIGCHLD, SIG_DFL);
    int status = manager_run(start);
    close(JOURNAL_FD); /* exiting can be slow, and another manager may be waiting */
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
    if (pid == 0)
        become_manager(start);
    if (pid < 0)
        error_format(err, "the site cannot start the job's manager: %m; try again later");
    close(start->api_socket);
    return pid < 0 ? -1 : 0;
}

/* Whoever has the lock and no socket is about to give up the one, or to open the other.
 * Returns 1 with the lock, 0 if another manager now serves the job, or -1 with `err` set. */
static int lock_journal(const struct manager_start *start, struct error *err)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(start->journal, LOCK_EX | LOCK_NB) == 0)
            return 1;
        if (local_socket_is_bound(start->folder, RECORD_API_SOCKET))
            return 0;
        usleep(LOCK_PAUSE_US);
    }
    return error_set(err, "the job's manager is busy starting or ending; try again");
}

int manager_fork(struct manager_start *start, struct error *err)
{
    start->journal = journal_open(start->folder, err);
    if (start->journal < 0)
        return -1;
    int result = lock_journal(start, err);
    if (result > 0 && !start->revival && record_write(start->folder, start->record, err) < 0)
        result = -1;
    if (result > 0)
        result = listen_and_fork(start, err);
    close(start->journal);
    return result;
}

int manager_fork_revival(const struct login *login, const char *folder, json_t *record,
                         struct error *err)
{
    char *path = path_join(folder, RECORD_SUBMISSION_FILE);
    json_t *submitted = json_read_file(path, err);
    struct submission *submission = submitted ? submission_from_json(submitted, err) : NULL;
    struct manager_start start = {.login = login,
                                  .submission = submission,
                                  .folder = folder,
                                  .record = record,
                                  .registry_socket = PROCESS_NULL,
                                  .revival = true};
    int status = 0;

    if (!submission) {
        error_prefix(err, "the job's manager has gone, and left too little to go on");
        status = 410;
    } else if (manager_fork(&start, err) < 0) {
        status = 503;
    }
    submission_destroy(submission);
    json_decref(submitted);
    free(path);
    return status;
}
