#include "common/io/dial.h"

#include "common/util/memory.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ADDRESS_MAX = 8 };
static const double HEAD_START_SECONDS = 0.25;

/* Sent whole from the resolving thread to the loop, so that they share no memory. */
struct addresses {
    int status;
    size_t count;
    struct sockaddr_storage list[ADDRESS_MAX];
};

struct question {
    char *host, port[8];
    int answer_fd;
};

struct dial {
    struct event_base *loop;
    dial_handler *handler;
    void *context;
    int answer_fd;
    struct task *answered, *next;
    struct addresses addresses;
    struct event *attempts[ADDRESS_MAX];
    size_t started, failed;
    int last_errno;
};

static void *resolve(void *context)
{
    struct question *question = context;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV},
                    *found = nullptr;
    struct addresses answer = {};

    answer.status = getaddrinfo(question->host, question->port, &hints, &found);
    for (struct addrinfo *at = found; at && answer.count < ADDRESS_MAX; at = at->ai_next)
        memcpy(&answer.list[answer.count++], at->ai_addr, at->ai_addrlen);
    if (found)
        freeaddrinfo(found);
    send(question->answer_fd, &answer, sizeof answer, MSG_NOSIGNAL);
    close(question->answer_fd);
    free(question->host);
    free(question);
    return nullptr;
}

/* Returns the attempt's socket. */
static int end_attempt(struct dial *dial, size_t index)
{
    int fd = event_get_fd(dial->attempts[index]);

    event_free(dial->attempts[index]);
    dial->attempts[index] = nullptr;
    return fd;
}

static void stop_trying(struct dial *dial)
{
    task_cancel(dial->next);
    for (size_t i = 0; i < dial->started; i++)
        if (dial->attempts[i])
            close(end_attempt(dial, i));
}

static void note_failure(struct dial *dial, int number)
{
    dial->last_errno = number;
    dial->failed++;
    task_soon(dial->next);
}

static void attempt_ended(evutil_socket_t fd, short, void *context)
{
    struct dial *dial = context;
    int number = 0;

    for (size_t i = 0; i < dial->started; i++)
        if (dial->attempts[i] && event_get_fd(dial->attempts[i]) == fd)
            end_attempt(dial, i);
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof number});
    if (number) {
        close(fd);
        note_failure(dial, number);
        return;
    }
    stop_trying(dial);
    dial->handler(dial->context, fd, nullptr);
}

static void start_attempt(struct dial *dial, size_t index)
{
    const struct sockaddr_storage *address = &dial->addresses.list[index];
    int fd = socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0
        || (connect(fd, (const struct sockaddr *)address, sizeof *address) < 0
            && errno != EINPROGRESS)) {
        note_failure(dial, errno);
        if (fd >= 0)
            close(fd);
        return;
    }
    dial->attempts[index] = xcheck(event_new(dial->loop, fd, EV_WRITE, attempt_ended, dial));
    event_add(dial->attempts[index], nullptr);
    task_after(dial->next, HEAD_START_SECONDS);
}

static void try_next(void *context)
{
    struct dial *dial = context;
    int status = dial->addresses.status;

    if (dial->started < dial->addresses.count) {
        start_attempt(dial, dial->started++);
    } else if (dial->failed == dial->started) {
        task_cancel(dial->next);
        dial->handler(dial->context, -1,
                      status ? gai_strerror(status) : strerror(dial->last_errno));
    }
}

static void read_answer(void *context)
{
    struct dial *dial = context;

    task_cancel(dial->answered);
    if (recv(dial->answer_fd, &dial->addresses, sizeof dial->addresses, 0) < 0)
        dial->last_errno = errno;
    try_next(dial);
}

/* Returns 0 or an errno value. */
static int ask_resolver(struct dial *dial, const char *host, int port)
{
    int pair[2];
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return errno;
    dial->answer_fd = pair[0];
    struct question *question = xcalloc(1, sizeof *question);
    *question = (struct question){.host = xstrdup(host), .answer_fd = pair[1]};
    snprintf(question->port, sizeof question->port, "%d", port);
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setsigmask_np(&attributes, &all);
    if (pthread_create(&thread, &attributes, resolve, question) != 0)
        resolve(question);
    pthread_attr_destroy(&attributes);
    dial->answered = task_on_readable(dial->loop, dial->answer_fd, read_answer, dial);
    return 0;
}

struct dial *dial_start(struct event_base *loop, const char *host, int port, dial_handler *handler,
                        void *context)
{
    struct dial *dial = xcalloc(1, sizeof *dial);

    *dial = (struct dial){.loop = loop, .handler = handler, .context = context, .answer_fd = -1};
    dial->next = task_create(loop, try_next, dial);
    dial->last_errno = ask_resolver(dial, host, port);
    if (dial->last_errno)
        task_soon(dial->next);
    return dial;
}

void dial_destroy(struct dial *dial)
{
    if (!dial)
        return;
    stop_trying(dial);
    task_destroy(dial->next);
    task_destroy(dial->answered);
    if (dial->answer_fd >= 0)
        close(dial->answer_fd);
    free(dial);
}
