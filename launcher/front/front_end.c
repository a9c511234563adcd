#include "launcher/front/front_end.h"

#include "common/io/frame.h"
#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "common/util/terminal.h"
#include "launcher/coordinator/coordinator.h"
#include "launcher/coordinator/recover.h"
#include "launcher/output/printer.h"
#include "launcher/run/front_link.h"
#include "launcher/run/run.h"
#include "protocol/event.h"
#include "protocol/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 256 << 10, CANCEL_SECONDS = 15, PROMPT_MS = 100, RETRY_MS = 1000 };
enum { COORDINATOR_SOCKET = 3, COORDINATOR_STDIN };

struct front {
    struct printer *printer;
    char *buffer;
    size_t used;
    char job[PLAN_ID_LENGTH + 1]; /* empty unless it has a record */
    int status;                   /* -1 until the coordinator has sent it */
    bool is_local, is_released, failure_is_told;
};

static int coordinator_socket;
static volatile sig_atomic_t cancelled_by;
static bool is_quiet;

static void tell_coordinator(int number)
{
    send(coordinator_socket, &(char){(char)number}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The printer may be blocked, or have much to print first. So write from the signal handler, unless
 * that would block too. */
static void say_at_once(const char *line)
{
    if (!is_quiet && poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0)
        file_write_all(STDERR_FILENO, line, strlen(line));
}

/* A second Ctrl-C, or CANCEL_SECONDS without an end, makes us exit at once. The coordinator still
 * ends the job. */
static void pass_signal(int number)
{
    int saved_errno = errno;

    if (number == SIGALRM || (number == SIGINT && cancelled_by == SIGINT)) {
        say_at_once(
            "gridrun: the job is still being ended, in the background; gridstat shows it\n");
        _exit(EXIT_BY_SIGNAL + (cancelled_by == SIGINT ? SIGINT : SIGTERM));
    }
    tell_coordinator(number);
    if (number != SIGUSR1 && number != SIGUSR2 && !cancelled_by) {
        cancelled_by = number;
        alarm(CANCEL_SECONDS);
        if (number == SIGINT)
            say_at_once("gridrun: ending the job; press Ctrl-C again not to wait for that\n");
    }
    errno = saved_errno;
}

static void catch_signals(void)
{
    static const int passed[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM};
    struct sigaction action = {.sa_handler = pass_signal, .sa_flags = SA_RESTART}, before;

    for (size_t i = 0; i < COUNT_OF(passed); i++) {
        sigaction(passed[i], nullptr, &before);
        /* Under nohup, leave SIGHUP ignored. */
        if (passed[i] != SIGHUP || before.sa_handler != SIG_IGN)
            sigaction(passed[i], &action, nullptr);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGTTIN, SIG_IGN); /* in the background, reading the terminal then fails with EIO */
}

/* What is typed while ssh asks a question is a password, and must never reach a rank. */
static ssize_t read_stdin(char *block, size_t room)
{
    struct pollfd typed = {.fd = STDIN_FILENO, .events = POLLIN};

    if (!isatty(STDIN_FILENO))
        return read(STDIN_FILENO, block, room);
    poll(&typed, 1, -1);
    int held = terminal_hold();
    errno = EAGAIN;
    ssize_t got =
        held != TERMINAL_BUSY && poll(&typed, 1, 0) > 0 ? read(STDIN_FILENO, block, room) : -1;
    int saved_errno = errno;
    if (held >= 0)
        close(held);
    errno = saved_errno;
    return got;
}

static void *copy_stdin(void *context)
{
    static char block[64 << 10];
    int sink = *(int *)context;

    for (;;) {
        ssize_t got = read_stdin(block, sizeof block);
        if (got < 0
            && (errno == EAGAIN || errno == EINTR || (errno == EIO && isatty(STDIN_FILENO))))
            usleep(errno == EIO ? 200000 : 2000);
        else if (got <= 0 || file_write_all(sink, block, (size_t)got) < 0)
            break;
    }
    close(sink);
    return nullptr;
}

static void start_copying_stdin(int sink)
{
    static int kept_sink;
    pthread_t thread;

    kept_sink = sink;
    if (pthread_create(&thread, nullptr, copy_stdin, &kept_sink) == 0)
        pthread_detach(thread);
    else
        close(sink);
}

static void take_frame(struct front *front, struct frame frame, const char *body)
{
    if (frame.type < FRONT_MESSAGE) {
        printer_take(front->printer, frame.type, frame.number, body, frame.size);
        return;
    }
    char *text = xstrndup(body, frame.size);
    if (frame.type == FRONT_EXIT || frame.type == FRONT_DETACHED) {
        printer_finish(front->printer);
        front->status = (int)frame.number;
    }
    if (frame.type == FRONT_DETACHED)
        dprintf(STDOUT_FILENO, "%s\n", text);
    else if (frame.type == FRONT_RECORDED)
        snprintf(front->job, sizeof front->job, "%s", text);
    else if (frame.type == FRONT_RELEASED)
        front->is_released = true;
    else if (frame.type == FRONT_PROGRESS && !terminal_is_asking())
        printer_show_progress(front->printer, text);
    else if (frame.type != FRONT_PROGRESS && *text && printer_errno(front->printer) != EPIPE)
        printer_say(front->printer, text);
    free(text);
}

static void take_frames(struct front *front)
{
    size_t at = 0;

    while (front->used - at >= FRAME_HEADER_SIZE) {
        struct frame frame = frame_decode(front->buffer + at);
        if (front->used - at - FRAME_HEADER_SIZE < frame.size)
            break;
        take_frame(front, frame, front->buffer + at + FRAME_HEADER_SIZE);
        at += FRAME_HEADER_SIZE + frame.size;
    }
    front->used -= at;
    memmove(front->buffer, front->buffer + at, front->used);
    printer_flush(front->printer);
}

static bool coordinator_speaks_within(int milliseconds)
{
    return poll(&(struct pollfd){.fd = coordinator_socket, .events = POLLIN}, 1, milliseconds) != 0;
}

/* EPIPE means that the reader has left, so cancel. Retry other errors: a full disk may clear. */
static void mind_failure(struct front *front)
{
    int failure = printer_errno(front->printer);

    if (failure == EPIPE && !front->failure_is_told)
        tell_coordinator(SIGPIPE);
    front->failure_is_told = failure == EPIPE;
    while (front->status < 0 && failure != EPIPE && printer_errno(front->printer)
           && !coordinator_speaks_within(RETRY_MS))
        printer_flush(front->printer);
}

static void follow_coordinator(struct front *front)
{
    ssize_t got;

    front->buffer = xcheck(malloc(CHANNEL_EXPECT_MAX + READ_SIZE));
    while (front->status < 0
           && (got = read(coordinator_socket, front->buffer + front->used, READ_SIZE)) > 0) {
        front->used += (size_t)got;
        take_frames(front);
        if (front->status < 0 && !coordinator_speaks_within(PROMPT_MS))
            printer_show_prompt(front->printer);
        mind_failure(front);
    }
    free(front->buffer);
}

/* Start a new coordinator for the job. If that fails, the next command on the job tries again. */
static void hand_job_over(const char *id, bool cancel)
{
    struct error err;
    struct job_record *record = job_record_open(id, &err);
    json_t *manner = json_object();

    if (!record || (cancel && job_record_request_cancel(record, manner, &err) < 0)
        || recover_job(record, &err) < 0)
        log_line("job %s may still be running, with nothing here to follow it: %s", id, err.text);
    json_decref(manner);
    job_record_close(record);
}

static void outlive_coordinator(const struct front *front, pid_t coordinator)
{
    bool goes_on = front->is_released && front->job[0] && !front->is_local && !cancelled_by
                   && printer_errno(front->printer) != EPIPE;

    printer_finish(front->printer);
    int status = subprocess_wait(coordinator, INFINITY);
    if (goes_on)
        log_line("the job's coordinator ended with %s, but the job goes on; follow it with "
                 "\"gridattach %s\", or end it with gridcancel",
                 subprocess_describe_end(status).text, front->job);
    else
        log_line("the job's coordinator ended with %s, so the job is cancelled",
                 subprocess_describe_end(status).text);
    subprocess_kill_all(); /* its local sites, which we adopted as orphans */
    if (front->job[0])
        hand_job_over(front->job, !goes_on);
}

static int conclude(const struct front *front, pid_t coordinator)
{
    int failure = printer_errno(front->printer);

    if (front->status < 0) {
        outlive_coordinator(front, coordinator);
        return EXIT_GRIDRUN;
    }
    if (!failure)
        return front->status;
    if (failure == EPIPE)
        return EXIT_BY_SIGNAL + SIGPIPE;
    if (front->job[0] && !front->is_local)
        log_line("cannot write the job's output: %s; the job ended with status %d, and "
                 "\"gridattach %s\" prints its output from the sites",
                 strerror(failure), front->status, front->job);
    else
        log_line("cannot write the job's output: %s", strerror(failure));
    return front->status ? front->status : EXIT_GRIDRUN;
}

[[noreturn]] static void become_coordinator(const struct options *options, struct job *job,
                                            int socket, int input)
{
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, STDERR_FILENO, socket, input};

    setsid();
    subprocess_keep_fds(fds, COUNT_OF(fds), true);
    coordinator_run(options, job, COORDINATOR_SOCKET, COORDINATOR_STDIN);
    exit(0);
}

/* Signals are blocked until each process has its handlers, so none kills just one of the two. */
static pid_t fork_coordinator(const struct options *options, struct job *job, int *input)
{
    int pair[2], pipe_ends[2];
    sigset_t all, before;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0
        || pipe2(pipe_ends, O_CLOEXEC) < 0)
        return -1;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    signal(SIGCHLD, SIG_DFL);
    subprocess_adopt_orphans();
    pid_t pid = fork();
    if (pid == 0)
        become_coordinator(options, job, pair[1], pipe_ends[0]);
    coordinator_socket = pair[0];
    *input = pipe_ends[1];
    close(pair[1]);
    close(pipe_ends[0]);
    catch_signals();
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return pid;
}

static long count_ranks(const struct job *job)
{
    long count = 0;

    for (size_t i = 0; i < job->subjob_count; i++)
        count += job->subjobs[i].count;
    return count;
}

int front_run(const struct options *options, struct job *job, struct error *err)
{
    struct front front = {.printer = printer_create(options, count_ranks(job), err),
                          .status = -1,
                          .is_local = options->local};
    int input, status = -1;
    pid_t coordinator;

    if (!front.printer)
        return -1;
    is_quiet = options->quiet;
    if (process_need_fds(COORDINATOR_FDS, err) < 0) {
        error_format(err, "it %s; have the limit raised", err->text);
    } else if ((coordinator = fork_coordinator(options, job, &input)) < 0) {
        error_format(err, "cannot start the job's coordinator: %m");
    } else {
        if (options->stdin_rank != OPTIONS_NO_STDIN && !job->dry_run && !options->detach)
            start_copying_stdin(input);
        follow_coordinator(&front);
        status = conclude(&front, coordinator);
    }
    printer_destroy(front.printer);
    return status;
}
