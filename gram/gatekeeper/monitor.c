#include "gram/gatekeeper/monitor.h"

#include "common/json.h"
#include "common/local_socket.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/process.h"
#include "gram/gatekeeper/account.h"
#include "gram/gatekeeper/clerk.h"
#include "gram/gatekeeper/doorman.h"
#include "gram/gatekeeper/registry.h"
#include "gram/keeper.h"
#include "protocol/event.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLIENT_FD = 3, NOTICE_FD = 4 };

struct monitor {
    const struct gate *gate;
    const char *address;
    struct visitor visitor;
    struct account *account;
    int keeper;
};

/* Returns our end of a socket to it. */
static int start_doorman(const struct monitor *monitor)
{
    const struct gate *gate = monitor->gate;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    if (fork() == 0) {
        close(pair[0]);
        close(NOTICE_FD);
        if (gate->config->mapped)
            account_become_alone(gate->service_uid, gate->service_gid);
        /* It holds the host key, which others of its account must not read. */
        prctl(PR_SET_DUMPABLE, 0);
        doorman_run(gate, CLIENT_FD, pair[1], monitor->address);
    }
    close(pair[1]);
    return pair[0];
}

static int write_settings(const struct monitor *monitor)
{
    const struct gate *gate = monitor->gate;
    json_t *settings = json_pack(
        "{so so so sb so so si}", "config_path", json_bytes(gate->config->path), "config_text",
        json_bytes(gate->config->text), "subject", json_text(monitor->visitor.user.subject),
        "may_act", monitor->visitor.user.may_act, "folder", json_bytes(monitor->account->folder),
        "host_subject", json_text(gate->host_subject), "port", gate->port);

    return json_open_in_memory("settings", settings);
}

/* Executing the program afresh leaves the host key, and all else of ours, behind. */
static _Noreturn void become_session(const struct monitor *monitor, int client, int keeper)
{
    const struct gate *gate = monitor->gate;
    bool mapped = gate->config->mapped;
    /* Other accounts reach the log only through us. */
    const int fds[] = {client, PROCESS_NULL, mapped ? PROCESS_NULL : STDERR_FILENO, keeper,
                       write_settings(monitor)};

    if (mapped)
        account_become(monitor->account->uid, monitor->account->gid);
    process_keep_fds(fds, COUNT_OF(fds), false);
    if (chdir("/") == 0)
        execve(gate->program, (char *[]){"gridagent", "--session", NULL},
               monitor->account->environment.items);
    keeper_log("cannot run %s: %m; make it executable by every account", gate->program);
    _exit(EXIT_GRIDRUN);
}

/* Returns the socket on which the session serves HTTP/2, or -1 with `err` set. */
static int start_session(struct monitor *monitor, struct error *err)
{
    int client[2], keeper[2];
    pid_t pid;

    monitor->account = account_open(monitor->gate, &monitor->visitor.user, monitor->address, err);
    if (!monitor->account)
        return -1;
    signal(SIGCHLD, SIG_IGN); /* our children may end days before the jobs do */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, client) < 0
        || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, keeper) < 0 || (pid = fork()) < 0)
        return error_set(err, "the site cannot start a session: %m; try again later");
    if (pid == 0)
        become_session(monitor, client[1], keeper[1]);
    close(client[1]);
    close(keeper[1]);
    monitor->keeper = keeper[0];
    return client[0];
}

static void admit_user(struct monitor *monitor, int doorman)
{
    const struct gsi_user *user = &monitor->visitor.user;
    struct error answer = {""};
    int session = start_session(monitor, &answer);

    local_socket_send(doorman, &answer, sizeof answer, session);
    if (session >= 0) {
        const struct account *account = monitor->account;
        close(session);
        close(NOTICE_FD);
        log_line("authenticated %s: account %s, %s proxy, subject \"%s\"", monitor->address,
                 account->name, user->may_act ? "full" : "limited", user->subject);
        clerk_run(&(struct clerk_start){monitor->gate, user, account->name, monitor->keeper,
                                        doorman, account->seat});
        close(monitor->keeper);
    }
    signal(SIGCHLD, SIG_DFL);
    account_close(monitor->account);
}

/* A session of our own: stopping the listener, even by Ctrl-C, leaves connections and jobs alone.
 */
static void leave_listener(int socket, int notice)
{
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, STDERR_FILENO, socket, notice};
    sigset_t none;

    process_keep_fds(fds, COUNT_OF(fds), true);
    setsid();
    signal(SIGCHLD, SIG_DFL); /* PAM modules wait for their children */
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void monitor_run(const struct gate *gate, int socket, int notice, const char *address)
{
    struct monitor monitor = {.gate = gate, .address = address};
    struct visitor *visitor = &monitor.visitor;

    leave_listener(socket, notice);
    int doorman = start_doorman(&monitor);
    if (local_socket_receive(doorman, visitor, sizeof *visitor, NULL) != sizeof *visitor)
        _exit(0);
    visitor->job[sizeof visitor->job - 1] = '\0';
    visitor->user.subject[sizeof visitor->user.subject - 1] = '\0';
    if (visitor->job[0]) {
        registry_pass(gate->registry, visitor->job, CLIENT_FD);
    } else {
        close(CLIENT_FD);
        admit_user(&monitor, doorman);
    }
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}
