#include "gram/root/listener.h"

#include "common/io/address.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "gram/root/account.h"
#include "gram/root/maintenance.h"
#include "gram/root/monitor.h"
#include "gram/root/preauth_client.h"
#include "gram/root/site_check.h"
#include "gram/root/unauthenticated.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { THROWAWAY_SOCKET = 3, COMPLAINT_SECONDS = 10, FAREWELL_SECONDS = 1 };
enum { WATCH_SIGNALS, WATCH_SOCKET, WATCH_STDIN, WATCH_CONNECTIONS };

struct listener {
    const struct listener_options *options;
    struct agent_state *agent;
    int socket, signals;
    struct unauthenticated unauthenticated;
    struct pollfd *watched;
    struct maintenance maintenance;
    double quiet_until;
    bool stopping;
};

/* Shut down an unauthenticated connection. Its monitor and preauth process, if any, then exit. */
static void drop_connection(struct listener *listener, size_t index, const char *limit)
{
    const struct pending_connection *connection = &listener->unauthenticated.list[index];

    /* A flood must not fill the log. */
    if (time_monotonic() >= listener->quiet_until) {
        log_line("dropped %s, which has %zu more unauthenticated connections: %s was reached",
                 connection->address.host, connection->same_origin, limit);
        listener->quiet_until = time_monotonic() + COMPLAINT_SECONDS;
    }
    shutdown(connection->socket, SHUT_RDWR);
    unauthenticated_remove(&listener->unauthenticated, index);
}

static void accept_connection(struct listener *listener)
{
    int socket = accept4(listener->socket, nullptr, nullptr, SOCK_CLOEXEC);

    if (socket < 0) {
        if (errno == EMFILE || errno == ENFILE)
            usleep(10000); /* the connection stays queued, and would wake us again at once */
        return;
    }
    while (listener->unauthenticated.count >= (size_t)listener->agent->config->max_strangers)
        drop_connection(listener, unauthenticated_choose_victim(&listener->unauthenticated),
                        "max_strangers");
    unauthenticated_add(&listener->unauthenticated, socket, address_of_peer(socket));
}

static void fork_monitor(struct listener *listener, size_t index)
{
    struct pending_connection *connection = &listener->unauthenticated.list[index];
    int notice[2] = {-1, -1};

    preauth_client_restart(listener->agent);
    pid_t pid = pipe2(notice, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid == 0)
        monitor_run(listener->agent, connection->socket, notice[1], &connection->address);
    if (pid < 0)
        log_line("cannot serve %s: %m", connection->address.host);
    if (notice[1] >= 0)
        close(notice[1]);
    connection->monitor = notice[0];
    if (pid < 0)
        unauthenticated_remove(&listener->unauthenticated, index);
}

/* A reload cannot change the spool or the port: running jobs are found through the spool, and their
 * nodes connect to the port. */
static int check_same_place(const struct agent_config *old, const struct agent_config *fresh,
                            struct error *err)
{
    const char *host = old->listen_host ? old->listen_host : "";

    if (strcmp(old->spool, fresh->spool) != 0) {
        error_format(err, "a new spool needs a restart");
        return agent_config_blame(fresh, "site", "spool", err);
    }
    if (fresh->port != old->port || strcmp(host, fresh->listen_host ? fresh->listen_host : "") != 0)
        log_line("a new \"listen\" takes effect only when the agent is started again");
    return 0;
}

static void reload(struct listener *listener)
{
    struct error err;
    struct agent_state *fresh = agent_state_load(listener->agent->config->path, true, &err);

    if (!fresh || check_same_place(listener->agent->config, fresh->config, &err) < 0
        || agent_state_prepare_spool(fresh, &err) < 0) {
        log_line("%s; the old settings stay in force", err.text);
        agent_state_destroy(fresh);
        return;
    }
    fresh->port = listener->agent->port;
    fresh->config->throwaway = listener->options->throwaway;
    agent_state_destroy(listener->agent);
    listener->agent = fresh;
    account_preload(fresh);
    listener->maintenance = (struct maintenance){};
    log_line("reloaded %s", fresh->config->path);
}

static void take_signal(struct listener *listener)
{
    struct signalfd_siginfo signal;

    if (read(listener->signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP)
        reload(listener);
    else
        listener->stopping = true;
}

static struct pollfd *await_events(struct listener *listener)
{
    const bool throwaway = listener->options->throwaway;
    const size_t count = listener->unauthenticated.count;
    struct pollfd *watched = listener->watched = xreallocarray(
        listener->watched, WATCH_CONNECTIONS + listener->unauthenticated.capacity, sizeof *watched);
    double seconds = throwaway ? -1 : maintenance_run_due(&listener->maintenance, listener->agent);

    watched[WATCH_SIGNALS] = (struct pollfd){.fd = listener->signals, .events = POLLIN};
    watched[WATCH_SOCKET] = (struct pollfd){.fd = listener->socket, .events = POLLIN};
    watched[WATCH_STDIN] = (struct pollfd){.fd = throwaway ? STDIN_FILENO : -1, .events = POLLIN};
    for (size_t i = 0; i < count; i++) {
        const struct pending_connection *connection = &listener->unauthenticated.list[i];
        watched[WATCH_CONNECTIONS + i] = (struct pollfd){
            .fd = connection->monitor >= 0 ? connection->monitor : connection->socket,
            .events = POLLIN};
    }
    poll(watched, WATCH_CONNECTIONS + count, count ? 1000 : (int)(1000 * seconds) + 1);
    return watched;
}

static void serve_once(struct listener *listener)
{
    const struct pollfd *watched = await_events(listener);
    const double too_old = time_monotonic() - listener->agent->config->handshake_timeout;

    /* Backwards, since removing one moves those after it. */
    for (size_t i = listener->unauthenticated.count; i-- > 0;) {
        const struct pending_connection *connection = &listener->unauthenticated.list[i];
        if (watched[WATCH_CONNECTIONS + i].revents && connection->monitor < 0)
            fork_monitor(listener, i);
        else if (watched[WATCH_CONNECTIONS + i].revents)
            unauthenticated_remove(&listener->unauthenticated, i);
        else if (connection->since < too_old)
            drop_connection(listener, i, "handshake_timeout");
    }
    if (watched[WATCH_SOCKET].revents)
        accept_connection(listener);
    if (watched[WATCH_SIGNALS].revents)
        take_signal(listener);
    listener->stopping |= watched[WATCH_STDIN].revents != 0;
}

/* Give handshakes under way a moment, and then cut them off. Once the listener has exited, nobody
 * would time them out. */
static void finish_handshakes(struct listener *listener)
{
    const double give_up_at = time_monotonic() + FAREWELL_SECONDS;

    close(listener->socket);
    for (size_t i = 0; i < listener->unauthenticated.count; i++) {
        const struct pending_connection *connection = &listener->unauthenticated.list[i];
        struct pollfd notice = {.fd = connection->monitor, .events = POLLIN};
        double left = give_up_at - time_monotonic();
        if (notice.fd >= 0 && poll(&notice, 1, left > 0 ? (int)(1000 * left) : 0) != 1)
            shutdown(connection->socket, SHUT_RDWR);
    }
}

static int watch_signals(void)
{
    sigset_t signals;

    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static int serve(struct listener *listener, struct error *err)
{
    const struct agent_config *config = listener->agent->config;

    if (agent_state_prepare_spool(listener->agent, err) < 0)
        return -1;
    listener->socket = listener->options->throwaway
                           ? THROWAWAY_SOCKET
                           : address_listen(config->listen_host, config->port, err);
    if (listener->socket < 0) {
        error_format(err, "%s; is another agent running? See \"listen\" under [site]", err->text);
        return agent_config_blame(config, "site", "listen", err);
    }
    if ((listener->signals = watch_signals()) < 0)
        return error_set(err, "cannot watch for signals: %m");
    struct address address = address_of_socket(listener->socket);
    listener->agent->port = address.port;
    listener->agent->config->throwaway = listener->options->throwaway;
    account_preload(listener->agent);
    log_with_times();
    log_line(strchr(address.host, ':') ? "site %s listening on [%s]:%d"
                                       : "site %s listening on %s:%d",
             config->name, address.host, address.port);
    while (!listener->stopping)
        serve_once(listener);
    finish_handshakes(listener);
    unauthenticated_clear(&listener->unauthenticated);
    log_line("stopped; running jobs go on");
    return 0;
}

static int check(const struct agent_state *agent, struct error *err)
{
    if (!site_check(agent))
        return error_set(err, "%s is not in order; put right what is listed above",
                         agent->config->path);
    log_line("%s is in order", agent->config->path);
    return 0;
}

int listener_run(const struct listener_options *options, struct error *err)
{
    struct listener *listener = xcalloc(1, sizeof *listener);
    int result = -1;

    process_raise_fd_limit();
    listener->options = options;
    listener->agent = agent_state_load(options->config_path, !options->check_only, err);
    if (listener->agent)
        result = options->check_only ? check(listener->agent, err) : serve(listener, err);
    free(listener->watched);
    agent_state_destroy(listener->agent);
    free(listener);
    return result;
}
