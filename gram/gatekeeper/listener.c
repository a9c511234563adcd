#include "gram/gatekeeper/listener.h"

#include "common/address.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/process.h"
#include "gram/gatekeeper/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { STRANGER_MAX = 256, HANDSHAKE_SECONDS = 20, THROWAWAY_SOCKET = 3 };
enum { WATCH_SIGNALS, WATCH_SOCKET, WATCH_STDIN, WATCH_STRANGERS };

/* A connection that has not yet proved who it is. It costs no process until it sends something. */
struct stranger {
    int socket;
    int monitor; /* -1 before the fork; then a pipe that the monitor closes when it is satisfied */
    struct address address;
    double since;
};

struct listener {
    const struct listener_options *options;
    struct gate *gate;
    int socket, signals;
    struct stranger strangers[STRANGER_MAX]; /* oldest first */
    size_t stranger_count;
    bool stopping;
};

static void forget_stranger(struct listener *listener, size_t index)
{
    struct stranger *stranger = &listener->strangers[index];

    close(stranger->socket);
    if (stranger->monitor >= 0)
        close(stranger->monitor);
    memmove(stranger, stranger + 1, (--listener->stranger_count - index) * sizeof *stranger);
}

/* Its processes, if it has any, then see the connection end and exit. */
static void expel_stranger(struct listener *listener, size_t index)
{
    shutdown(listener->strangers[index].socket, SHUT_RDWR);
    forget_stranger(listener, index);
}

/* So that a flood from one address cannot keep others out. */
static size_t oldest_of_busiest_address(const struct listener *listener)
{
    size_t oldest = 0, most = 0;

    for (size_t i = 0; i + most < listener->stranger_count; i++) {
        size_t count = 0;
        for (size_t k = i; k < listener->stranger_count; k++)
            count +=
                !strcmp(listener->strangers[i].address.host, listener->strangers[k].address.host);
        if (count > most) {
            most = count;
            oldest = i;
        }
    }
    return oldest;
}

static void accept_stranger(struct listener *listener)
{
    int socket = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC);

    if (socket < 0) {
        if (errno == EMFILE || errno == ENFILE)
            usleep(10000); /* the connection stays queued, and would wake us again at once */
        return;
    }
    if (listener->stranger_count == STRANGER_MAX)
        expel_stranger(listener, oldest_of_busiest_address(listener));
    listener->strangers[listener->stranger_count++] =
        (struct stranger){socket, -1, address_of_peer(socket), time_monotonic()};
}

static void fork_monitor(struct listener *listener, size_t index)
{
    struct stranger *stranger = &listener->strangers[index];
    int notice[2] = {-1, -1};
    pid_t pid = pipe2(notice, O_CLOEXEC) < 0 ? -1 : fork();

    if (pid == 0)
        monitor_run(listener->gate, stranger->socket, notice[1], stranger->address.host);
    if (pid < 0)
        log_line("cannot serve %s: %m", stranger->address.host);
    if (notice[1] >= 0)
        close(notice[1]);
    stranger->monitor = notice[0];
    if (pid < 0)
        forget_stranger(listener, index);
}

static void reload(struct listener *listener)
{
    struct error err;
    struct gate *fresh = gate_load(listener->options->config_path, &err);

    if (!fresh || gate_prepare_spool(fresh, &err) < 0) {
        log_line("%s; the old settings stay in force", err.text);
        gate_destroy(fresh);
        return;
    }
    if (fresh->config->port != listener->gate->config->port)
        log_line("a new \"listen\" takes effect only when the agent is started again");
    fresh->port = listener->gate->port;
    gate_destroy(listener->gate);
    listener->gate = fresh;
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

static void serve_once(struct listener *listener)
{
    struct pollfd watched[WATCH_STRANGERS + STRANGER_MAX] = {
        [WATCH_SIGNALS] = {.fd = listener->signals, .events = POLLIN},
        [WATCH_SOCKET] = {.fd = listener->socket, .events = POLLIN},
        [WATCH_STDIN] = {.fd = listener->options->throwaway ? STDIN_FILENO : -1, .events = POLLIN},
    };
    size_t count = listener->stranger_count;

    for (size_t i = 0; i < count; i++) {
        const struct stranger *stranger = &listener->strangers[i];
        watched[WATCH_STRANGERS + i] = (struct pollfd){
            .fd = stranger->monitor >= 0 ? stranger->monitor : stranger->socket, .events = POLLIN};
    }
    poll(watched, WATCH_STRANGERS + count, count ? 1000 : -1);
    double now = time_monotonic();
    /* Backwards, since removing one moves those after it. */
    for (size_t i = count; i-- > 0;) {
        if (watched[WATCH_STRANGERS + i].revents && listener->strangers[i].monitor < 0)
            fork_monitor(listener, i);
        else if (watched[WATCH_STRANGERS + i].revents)
            forget_stranger(listener, i);
        else if (now > listener->strangers[i].since + HANDSHAKE_SECONDS)
            expel_stranger(listener, i);
    }
    if (watched[WATCH_SOCKET].revents)
        accept_stranger(listener);
    if (watched[WATCH_SIGNALS].revents)
        take_signal(listener);
    listener->stopping |= watched[WATCH_STDIN].revents != 0;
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
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static int serve(struct listener *listener, struct error *err)
{
    const struct agent_config *config = listener->gate->config;

    if (gate_prepare_spool(listener->gate, err) < 0)
        return -1;
    listener->socket = listener->options->throwaway
                           ? THROWAWAY_SOCKET
                           : address_listen(config->listen_host, config->port, err);
    if (listener->socket < 0)
        return error_set(err, "%s; is another agent running? See \"listen\" under [site]",
                         err->text);
    if ((listener->signals = watch_signals()) < 0)
        return error_set(err, "cannot watch for signals: %m");
    struct address address = address_of_socket(listener->socket);
    listener->gate->port = address.port;
    listener->gate->config->throwaway = listener->options->throwaway;
    log_with_times();
    log_line(strchr(address.host, ':') ? "site %s listening on [%s]:%d"
                                       : "site %s listening on %s:%d",
             config->name, address.host, address.port);
    while (!listener->stopping)
        serve_once(listener);
    log_line("stopped; running jobs go on");
    return 0;
}

int listener_run(const struct listener_options *options, struct error *err)
{
    struct listener *listener = xcalloc(1, sizeof *listener);
    int result = -1;

    process_raise_fd_limit();
    listener->options = options;
    listener->gate = gate_load(options->config_path, err);
    if (listener->gate && options->check_only) {
        log_line("%s is in order", options->config_path);
        result = 0;
    } else if (listener->gate) {
        result = serve(listener, err);
    }
    gate_destroy(listener->gate);
    free(listener);
    return result;
}
