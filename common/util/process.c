#include "common/util/process.h"

#include "common/util/memory.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Copies of `fds` that lie above every target, so that placing one cannot overwrite another. */
static int *lift_fds(const int *fds, size_t count)
{
    int *lifted = xcalloc(count, sizeof *lifted);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (size_t i = 0; i < count; i++)
        lifted[i] = fds[i] == PROCESS_CLOSED
                        ? PROCESS_CLOSED
                        : fcntl(fds[i] < 0 ? null : fds[i], F_DUPFD_CLOEXEC, (int)count);
    close(null);
    return lifted;
}

void process_keep_fds(const int *fds, size_t count, int private)
{
    int *lifted = lift_fds(fds, count);

    for (int i = 0; i < (int)count; i++)
        if (dup3(lifted[i], i, private && i > STDERR_FILENO ? O_CLOEXEC : 0) < 0)
            close(i);
    closefrom((int)count);
    free(lifted);
}

/* Returns 0 or an errno value. */
static int spawn_with(const struct process_spec *spec, const int *fds, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    int result = 0;

    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < (int)spec->fd_count && !result; i++) {
        if (fds[i] == PROCESS_CLOSED)
            result = posix_spawn_file_actions_addclose(&actions, i);
        else
            result = fds[i] < 0 ? EMFILE : posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, (int)spec->fd_count);
    if (spec->directory)
        posix_spawn_file_actions_addchdir_np(&actions, spec->directory);
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK
                                              | POSIX_SPAWN_SETPGROUP);
    if (!result)
        result = posix_spawnp(pid, spec->program ? spec->program : spec->arguments[0], &actions,
                              &attributes, spec->arguments, spec->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

pid_t process_spawn(const struct process_spec *spec, struct error *err)
{
    int *lifted = lift_fds(spec->fds, spec->fd_count);
    pid_t pid = -1;
    int result = spawn_with(spec, lifted, &pid);

    for (size_t i = 0; i < spec->fd_count; i++)
        if (lifted[i] >= 0)
            close(lifted[i]);
    free(lifted);
    errno = result;
    return result ? error_set(err, "cannot run %s: %m", spec->arguments[0]) : pid;
}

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
    sigprocmask(SIG_SETMASK, &none, NULL);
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

void process_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

struct process_status {
    char state; /* 0 if it cannot be read */
    uint64_t started;
};

static struct process_status read_status(pid_t pid)
{
    enum { FIELDS_FROM_STATE_TO_START = 19 };
    struct process_status status = {0};
    char path[32], stat[1024] = "";

    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return status;
    ssize_t got = read(fd, stat, sizeof stat - 1);
    close(fd);
    /* "PID (NAME) STATE ...", where the name may hold anything. */
    const char *field = got > 0 ? strrchr(stat, ')') : NULL;
    if (!field)
        return status;
    field += strlen(") ");
    status.state = *field;
    for (int i = 0; field && i < FIELDS_FROM_STATE_TO_START; i++)
        field = strchr(field + 1, ' ');
    status.started = field ? strtoull(field, NULL, 10) : 0;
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
    int result = pthread_create(thread, NULL, function, context);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    errno = result;
    return result ? -1 : 0;
}

/* One that is not yet reaped. This costs far less than reading its entry in /proc. */
static int is_child(pid_t pid)
{
    siginfo_t ended;

    return waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Only children: their ids cannot be reused until we reap them. */
static void kill_children(void)
{
    DIR *processes = opendir("/proc");

    if (!processes)
        return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_child(pid))
            kill(pid, SIGKILL);
    }
    closedir(processes);
}

/* Reaps those who have ended, and says whether any remain. */
static int has_children(void)
{
    pid_t pid;

    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return pid == 0;
}

void process_end(pid_t pid, bool with_group)
{
    const double kill_at = time_monotonic() + 0.1;
    const pid_t target = with_group ? -pid : pid;

    /* Whoever else reaped it has also made its id free for another process. */
    if (waitpid(pid, NULL, WNOHANG) != 0)
        return;
    kill(target, SIGTERM);
    while (waitpid(pid, NULL, WNOHANG) == 0) {
        if (time_monotonic() > kill_at)
            kill(target, SIGKILL);
        usleep(200);
    }
}

void process_kill_descendants(void)
{
    const double give_up_at = time_monotonic() + 5;

    while (has_children() && time_monotonic() < give_up_at) {
        kill_children();
        usleep(500);
    }
}

int process_find_signal(const char *name)
{
    for (int number = 1; name && number < NSIG; number++)
        if (sigabbrev_np(number) && strcasecmp(sigabbrev_np(number), name) == 0)
            return number;
    return 0;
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

struct short_text process_describe_end(int status)
{
    struct short_text formatted;

    if (WIFSIGNALED(status))
        return process_describe_signal(WTERMSIG(status));
    snprintf(formatted.text, sizeof formatted.text, "status %d", WEXITSTATUS(status));
    return formatted;
}

void process_explain_end(const char *who, int messages, int status, struct error *why)
{
    char tail[512];
    off_t from = MAX(lseek(messages, 0, SEEK_END) - (off_t)sizeof tail, 0);
    ssize_t end = pread(messages, tail, sizeof tail, from);

    while (end > 0 && isspace((unsigned char)tail[end - 1]))
        end--;
    if (end <= 0) {
        error_format(why, "%s ended with %s", who, process_describe_end(status).text);
        return;
    }
    const char *newline = memrchr(tail, '\n', (size_t)end), *line = newline ? newline + 1 : tail;
    error_format(why, "%.*s", (int)(tail + end - line), line);
}
