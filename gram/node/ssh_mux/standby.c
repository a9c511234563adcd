/* The standby has no event loop, since its children must start with none. */
#include "gram/node/ssh_mux/standby.h"

#include "common/io/frame.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/own_program.h"
#include "common/util/subprocess.h"
#include "gram/node/ssh_mux/tether.h"
#include "protocol/event.h"
#include "transport/overlay/psk.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <utlist.h>

/* Exit after this much silence, since a head that loses power closes no connection. */
enum { SILENCE_MS = 3 * TETHER_BEAT_SECONDS * 1000 };

struct child {
    pid_t pid;
    uint32_t number;
    int messages;
    struct child *next;
};

struct standby {
    struct child *children;
    int signals;
    json_t *node_config; /* in a child */
};

/* Takes the reference. A tether that has gone shows as the end of stdin. */
static void answer(enum tether_frame type, uint32_t number, json_t *body)
{
    struct evbuffer *bytes = xcheck(evbuffer_new());

    frame_put_json(bytes, type, number, body);
    file_write_all(STDOUT_FILENO, evbuffer_pullup(bytes, -1), evbuffer_get_length(bytes));
    evbuffer_free(bytes);
}

static void report_failure(uint32_t number, const struct error *why)
{
    answer(TETHER_ENDED, number, MESSAGE(tether_ended, why->text));
}

/* Whether the file that we run from has since been removed, or replaced by another. */
static bool is_outdated(void)
{
    return !file_is_same(own_program_file(), program_invocation_name);
}

static void become_child(int messages, pid_t parent)
{
    const int fds[] = {PROCESS_NULL, messages, messages};

    subprocess_keep_fds(fds, COUNT_OF(fds), false);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(EXIT_GRIDRUN);
}

static void start_child(struct standby *standby, uint32_t number, json_t *node_config)
{
    int messages = subprocess_create_capture();
    pid_t parent = getpid(), pid = messages < 0 ? -1 : fork();
    struct error err;

    if (pid == 0) {
        become_child(messages, parent);
        standby->node_config = json_incref(node_config);
    } else if (pid > 0) {
        struct child *child = xcalloc(1, sizeof *child);
        *child = (struct child){.pid = pid, .number = number, .messages = messages};
        LL_PREPEND(standby->children, child);
        answer(TETHER_STARTED, number, json_object());
    } else {
        error_format(&err, "cannot start the helper: %m");
        report_failure(number, &err);
        if (messages >= 0)
            close(messages);
    }
}

static void obey(struct standby *standby, struct frame frame, json_t *body)
{
    struct child *child;

    LL_SEARCH_SCALAR(standby->children, child, number, frame.number);
    if (frame.type == TETHER_STOP && child)
        kill(child->pid, SIGTERM);
    else if (frame.type == TETHER_START && is_outdated())
        answer(TETHER_OUTDATED, frame.number, json_object());
    else if (frame.type == TETHER_START)
        start_child(standby, frame.number, body);
}

static int take_request(struct standby *standby)
{
    char header[FRAME_HEADER_SIZE];

    if (file_read_all(STDIN_FILENO, header, sizeof header) < 0)
        return -1;
    struct frame frame = frame_decode(header);
    if (frame.size > FRAME_BODY_MAX)
        return -1;
    char *text = xcalloc(frame.size + 1, 1);
    json_t *body =
        file_read_all(STDIN_FILENO, text, frame.size) < 0 ? nullptr : json_loads(text, 0, nullptr);
    free(text);
    if (!body)
        return -1;
    obey(standby, frame, body);
    json_decref(body);
    return 0;
}

static void reap_children(struct standby *standby)
{
    struct signalfd_siginfo signal;
    struct child *child;
    struct error why;
    int status;

    file_read_all(standby->signals, &signal, sizeof signal);
    for (pid_t pid; (pid = subprocess_reap(&status));) {
        LL_SEARCH_SCALAR(standby->children, child, pid, pid);
        if (!child)
            continue;
        if (status == 0) {
            answer(TETHER_ENDED, child->number, json_object());
        } else {
            subprocess_explain_end("the helper", child->messages, status, &why);
            report_failure(child->number, &why);
        }
        LL_DELETE(standby->children, child);
        close(child->messages);
        free(child);
    }
}

static int watch_children(void)
{
    sigset_t signals;

    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

json_t *standby_serve(void)
{
    struct standby standby = {.signals = watch_children()};
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = standby.signals, .events = POLLIN}};

    file_write_all(STDOUT_FILENO, STANDBY_GREETING, strlen(STANDBY_GREETING));
    psk_rehearse();
    while (!standby.node_config && poll(watched, COUNT_OF(watched), SILENCE_MS) != 0) {
        if (watched[1].revents)
            reap_children(&standby);
        if (watched[0].revents && take_request(&standby) < 0)
            break;
    }
    for (struct child *next; standby.children; standby.children = next) {
        next = standby.children->next;
        free(standby.children);
    }
    return standby.node_config;
}
