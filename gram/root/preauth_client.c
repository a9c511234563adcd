#include "gram/root/preauth_client.h"

#include "common/io/local_socket.h"
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "gram/root/account.h"

#include <math.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

[[noreturn]] static void become_preauth(const struct agent_state *agent, char *option, int control,
                                        const struct host_files *host)
{
    const struct agent_config *config = agent->config;
    const struct preauth_settings settings = {
        config->name,   config->trust,      agent->logs_times, *host,
        config->mapped, agent->service_uid, agent->service_gid};
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, STDERR_FILENO, [PREAUTH_CONTROL_FD] = control,
                       [PREAUTH_SETTINGS_FD] =
                           json_open_in_memory("settings", ENCODE(preauth_settings, &settings))};

    subprocess_keep_fds(fds, COUNT_OF(fds), false);
    process_reset_signals();
    /* It gives up root itself. Had we done so, the service account could trace it while it loads.
     */
    execv(agent->preauth_program, (char *[]){"gridagent", option, nullptr});
    log_line("cannot run %s: %m; install gridrun again", agent->preauth_program);
    _exit(EXIT_FAILURE);
}

/* The child reads the host's files, so that the listener and its monitors never hold the key. */
[[noreturn]] static void become_server(const struct agent_state *agent, int control)
{
    struct preauth_ready ready = {};
    struct host_files host;

    setsid(); /* connections outlast the listener, even if Ctrl-C ends that */
    if (host_files_read(&host, agent->config->certificate, agent->config->key, &ready.failure) == 0)
        become_preauth(agent, PREAUTH_SERVE_OPTION, control, &host);
    ready.key_is_at_fault = host.certificate;
    local_socket_send(control, &ready, sizeof ready, -1);
    _exit(EXIT_FAILURE);
}

int preauth_client_start(struct agent_state *agent, struct error *err)
{
    static const struct timeval patience = {.tv_sec = 10};
    struct preauth_ready ready;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, "cannot make a socket: %m");
    if (fork() == 0)
        become_server(agent, pair[1]);
    close(pair[1]);
    if (agent->preauth >= 0)
        close(agent->preauth);
    agent->preauth = pair[0];
    /* The service account can stop the server, and root must not then wait for it. */
    setsockopt(agent->preauth, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(agent->preauth, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (local_socket_receive(agent->preauth, &ready, sizeof ready, nullptr) != sizeof ready)
        return error_set(err, "%s did not start; see the lines above", agent->preauth_program);
    replace_text(&agent->host_subject, xstrndup(ready.host_subject, sizeof ready.host_subject - 1));
    if (!ready.failure.text[0])
        return 0;
    error_format(err, "%.*s", (int)sizeof ready.failure.text - 1, ready.failure.text);
    return agent_config_blame(agent->config, "site", ready.key_is_at_fault ? "key" : "certificate",
                              err);
}

void preauth_client_restart(struct agent_state *agent)
{
    struct error err;

    if (poll(&(struct pollfd){.fd = agent->preauth}, 1, 0) > 0
        && preauth_client_start(agent, &err) < 0)
        log_line("%s", err.text);
}

int preauth_client_pass(int server, int connection, const struct address *address)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    local_socket_send(pair[0], address, sizeof *address, connection);
    local_socket_send(server, "", 1, pair[1]);
    close(pair[1]);
    return pair[0];
}

void preauth_client_audit(const struct agent_state *agent, struct audit *audit)
{
    struct host_files host;

    host_files_audit(audit, &host, agent->config->certificate, agent->config->key);
    pid_t pid = fork();
    if (pid == 0)
        become_preauth(agent, PREAUTH_CHECK_OPTION, PROCESS_NULL, &host);
    if (subprocess_wait(pid, INFINITY) != 0)
        audit->problems++;
    host_files_clear(&host);
}
