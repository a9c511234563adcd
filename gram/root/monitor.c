#include "gram/root/monitor.h"

#include "common/io/local_socket.h"
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "gram/monitor_client.h"
#include "gram/root/account.h"
#include "gram/root/monitor_server.h"
#include "gram/root/preauth_client.h"
#include "gram/root/privileges.h"
#include "gram/root/registry.h"
#include "gram/session_protocol.h"
#include "protocol/event.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLIENT_FD = 3, NOTICE_FD, PREAUTH_SERVER_FD };

struct monitor {
    const struct agent_state *agent;
    const char *address;
    struct preauth_result result;
    struct account *account;
    int requests;
};

static int write_settings(const struct monitor *monitor)
{
    const struct agent_state *agent = monitor->agent;
    const struct session_settings settings = {
        .config_path = agent->config->path,
        .config_text = agent->config->text,
        .subject = monitor->result.user.subject,
        .may_act = monitor->result.user.may_act,
        .folder = monitor->account->folder,
        .host_subject = agent->host_subject,
        .port = agent->port,
    };

    return json_open_in_memory("settings", ENCODE(session_settings, &settings));
}

/* The session is a separate program, so that it inherits none of root's memory. */
[[noreturn]] static void become_session(const struct monitor *monitor, int client, int requests)
{
    const struct agent_state *agent = monitor->agent;
    bool mapped = agent->config->mapped;
    /* A mapped account gets no stderr: it writes to the log only through the monitor. */
    const int fds[] = {client, PROCESS_NULL, mapped ? PROCESS_NULL : STDERR_FILENO, requests,
                       write_settings(monitor)};

    if (mapped)
        privileges_drop(monitor->account->uid, monitor->account->gid);
    subprocess_keep_fds(fds, COUNT_OF(fds), false);
    if (chdir("/") == 0)
        execve(agent->session_program, (char *[]){"gridagent", "--session", nullptr},
               monitor->account->environment.items);
    monitor_log("cannot run %s: %m; make it executable by every account", agent->session_program);
    _exit(EXIT_GRIDRUN);
}

/* Returns the socket on which the session serves HTTP/2, or -1 with `err` set. */
static int start_session(struct monitor *monitor, struct error *err)
{
    int client[2], requests[2];
    pid_t pid;

    monitor->account = account_open(monitor->agent, &monitor->result.user, monitor->address, err);
    if (!monitor->account)
        return -1;
    signal(SIGCHLD, SIG_IGN); /* our children may end days before the jobs do */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, client) < 0
        || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, requests) < 0
        || (pid = fork()) < 0)
        return error_set(err, "the site cannot start a session: %m; try again later");
    if (pid == 0)
        become_session(monitor, client[1], requests[1]);
    close(client[1]);
    close(requests[1]);
    monitor->requests = requests[0];
    return client[0];
}

static void admit_user(struct monitor *monitor, int preauth)
{
    const struct gsi_user *user = &monitor->result.user;
    struct error answer = {""};
    int session = start_session(monitor, &answer);

    local_socket_send(preauth, &answer, sizeof answer, session);
    if (session >= 0) {
        const struct account *account = monitor->account;
        close(session);
        close(NOTICE_FD);
        log_line("authenticated %s: account %s, %s proxy, subject \"%s\"", monitor->address,
                 account->name, user->may_act ? "full" : "limited", user->subject);
        monitor_server_run(&(struct monitor_server_start){monitor->agent, user, account->name,
                                                          monitor->requests, preauth,
                                                          account->connection_slot});
        close(monitor->requests);
    }
    signal(SIGCHLD, SIG_DFL);
    account_close(monitor->account);
}

/* Detach with setsid(), so that stopping the listener, even by Ctrl-C, leaves connections and jobs
 * alone. */
static void leave_listener(int socket, int notice, int preauth_server)
{
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, STDERR_FILENO, socket, notice, preauth_server};

    subprocess_keep_fds(fds, COUNT_OF(fds), true);
    setsid();
    process_reset_signals(); /* PAM modules wait for their children */
}

void monitor_run(const struct agent_state *agent, int socket, int notice,
                 const struct address *address)
{
    struct monitor monitor = {.agent = agent, .address = address->host};
    struct preauth_result *result = &monitor.result;

    leave_listener(socket, notice, agent->preauth);
    int preauth = preauth_client_pass(PREAUTH_SERVER_FD, CLIENT_FD, address);
    close(PREAUTH_SERVER_FD);
    /* The listener shuts the client's socket down when its time is up. */
    struct pollfd watched[] = {{.fd = preauth, .events = POLLIN}, {.fd = CLIENT_FD}};
    if (preauth < 0 || poll(watched, COUNT_OF(watched), -1) < 0 || !watched[0].revents
        || local_socket_receive(preauth, result, sizeof *result, nullptr) != sizeof *result)
        _exit(0);
    result->job[sizeof result->job - 1] = '\0';
    result->user.subject[sizeof result->user.subject - 1] = '\0';
    if (result->job[0]) {
        registry_pass(agent->registry, result->job, CLIENT_FD);
    } else {
        close(CLIENT_FD);
        admit_user(&monitor, preauth);
    }
    /* A client that was refused counts as unauthenticated until its connection has ended. */
    poll(&(struct pollfd){.fd = preauth}, 1, -1);
    while (wait(nullptr) > 0)
        continue;
    _exit(0);
}
