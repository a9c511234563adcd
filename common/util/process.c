#include "common/util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

void process_fill_standard_fds(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            _exit(125);
}

void process_reset_signals(void)
{
    sigset_t none;

    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

void process_set_name(const char *name)
{
    prctl(PR_SET_NAME, name);
    program_invocation_short_name = (char *)name;
}

void process_raise_fd_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int process_need_fds(size_t count, struct error *err)
{
    struct rlimit limit;

    process_raise_fd_limit();
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= count)
        return 0;
    return error_set(err, "needs %zu open files, and its hard limit (ulimit -Hn) is %llu", count,
                     (unsigned long long)limit.rlim_cur);
}

struct process_status {
    char state; /* 0 if it cannot be read */
    uint64_t started;
};

static struct process_status read_status(pid_t pid)
{
    enum { FIELDS_FROM_STATE_TO_START = 19 };
    struct process_status status = {};
    char path[32], stat[1024] = "";

    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return status;
    ssize_t got = read(fd, stat, sizeof stat - 1);
    close(fd);
    /* "PID (NAME) STATE ...", where the name may hold anything. */
    const char *field = got > 0 ? strrchr(stat, ')') : nullptr;
    if (!field)
        return status;
    field += strlen(") ");
    status.state = *field;
    for (int i = 0; field && i < FIELDS_FROM_STATE_TO_START; i++)
        field = strchr(field + 1, ' ');
    status.started = field ? strtoull(field, nullptr, 10) : 0;
    return status;
}

int process_is_stopped(pid_t pid)
{
    return read_status(pid).state == 'T';
}

uint64_t process_start_time(pid_t pid)
{
    return read_status(pid).started;
}

bool process_is_alive(pid_t pid, uint64_t start_time)
{
    struct process_status status = read_status(pid);

    if (!status.state)
        return kill(pid, 0) == 0;
    return status.started == start_time && status.state != 'Z' && status.state != 'X';
}

int process_start_thread(pthread_t *thread, void *(*function)(void *), void *context)
{
    sigset_t all, usual;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    int result = pthread_create(thread, nullptr, function, context);
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
    errno = result;
    return result ? -1 : 0;
}

int process_find_signal(const char *name)
{
    for (int number = 1; name && number < NSIG; number++)
        if (sigabbrev_np(number) && strcasecmp(sigabbrev_np(number), name) == 0)
            return number;
    return 0;
}

const char *process_read_signal(const char *text, struct error *err)
{
    long number = 0;

    if (number_parse(text, 1, NSIG - 1, &number, err) < 0)
        number = process_find_signal(text + (strncasecmp(text, "SIG", 3) ? 0 : 3));
    const char *name = number ? sigabbrev_np((int)number) : nullptr;
    if (!name)
        error_format(err, "\"%.100s\" is not a signal, such as USR1", text);
    return name;
}

struct short_text process_describe_signal(int number)
{
    struct short_text formatted;
    const char *name = sigabbrev_np(number);

    if (name)
        snprintf(formatted.text, sizeof formatted.text, "SIG%s (%.26s)", name, sigdescr_np(number));
    else
        snprintf(formatted.text, sizeof formatted.text, "signal %d", number);
    return formatted;
}
