#include "common/util/subprocess.h"

#include "common/util/backoff.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/process.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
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

void subprocess_keep_fds(const int *fds, size_t count, bool private)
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

static void reset_signals(bool keep_ignored)
{
    for (int number = 1; number < NSIG; number++)
        if (signal(number, SIG_DFL) == SIG_IGN && keep_ignored)
            signal(number, SIG_IGN);
    process_reset_signals();
}

/* `fds` has one entry more than the spec says: a pipe to which errno is written on failure. */
[[noreturn]] static void execute(const struct process_spec *spec, const int *fds)
{
    const int report = (int)spec->fd_count;

    if (spec->in_foreground)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    else
        setpgid(0, 0);
    reset_signals(spec->in_foreground);
    subprocess_keep_fds(fds, spec->fd_count + 1, false);
    if (fcntl(report, F_SETFD, FD_CLOEXEC) == 0 && (!spec->directory || chdir(spec->directory) == 0)
        && (!spec->prepare || spec->prepare(spec->context) == 0))
        execvpe(spec->program ? spec->program : spec->arguments[0], spec->arguments,
                spec->environment);
    file_write_all(report, &(int){errno}, sizeof(int));
    _exit(EXIT_FAILURE);
}

/* As spawn_with(), for what posix_spawn() cannot do. It is slower, since it copies our memory map.
 */
static int fork_with(const struct process_spec *spec, int *fds, pid_t *pid)
{
    int report[2];
    sigset_t all, ours;

    if (pipe2(report, O_CLOEXEC) < 0)
        return errno;
    fds[spec->fd_count] = report[1];
    /* Our handlers must not run in the child. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &ours);
    *pid = fork();
    if (*pid == 0)
        execute(spec, fds);
    int failure = *pid < 0 ? errno : 0;
    sigprocmask(SIG_SETMASK, &ours, nullptr);
    close(report[1]);
    if (*pid > 0 && file_read_all(report[0], &failure, sizeof failure) == 0)
        subprocess_wait(*pid, INFINITY);
    close(report[0]);
    return failure;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static int spawn(const struct process_spec *spec, const int *fds, pid_t *pid)
{
    int *lifted = lift_fds(fds, spec->fd_count);
    int failure = spawn_with(spec, lifted, pid);

    for (size_t i = 0; i < spec->fd_count; i++)
        close_if_open(lifted[i]);
    free(lifted);
    return failure;
}

int subprocess_create_capture(void)
{
    int capture = memfd_create("capture", MFD_CLOEXEC);

    if (capture >= 0)
        fcntl(capture, F_SETFL, O_APPEND);
    return capture;
}

/* Put a real descriptor in place of each socket and capture. Returns 0 or an errno value. */
static int open_fds(int *fds, size_t count, int pair[2], int *capture)
{
    for (int *fd = fds; fd < fds + count; fd++) {
        if (*fd == PROCESS_SOCKET) {
            if (pair[0] < 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
                return errno;
            *fd = pair[1];
        } else if (*fd == PROCESS_CAPTURE) {
            if (*capture < 0 && (*capture = subprocess_create_capture()) < 0)
                return errno;
            *fd = *capture;
        }
    }
    return 0;
}

struct subprocess subprocess_start(const struct process_spec *spec, struct error *err)
{
    int *fds =
        memcpy(xcalloc(spec->fd_count + 1, sizeof *fds), spec->fds, spec->fd_count * sizeof *fds);
    int pair[2] = {-1, -1}, capture = -1;
    int failure = open_fds(fds, spec->fd_count, pair, &capture);
    pid_t pid = -1;

    if (!failure)
        failure = spec->prepare || spec->in_foreground ? fork_with(spec, fds, &pid)
                                                       : spawn(spec, fds, &pid);
    close_if_open(pair[1]);
    free(fds);
    if (!failure)
        return (struct subprocess){pid, pair[0], capture};
    close_if_open(pair[0]);
    close_if_open(capture);
    errno = failure;
    error_format(err, "cannot run %s: %m", spec->arguments[0]);
    return (struct subprocess){-1, -1, -1};
}

char *subprocess_run(const struct process_spec *spec, size_t limit, int *status, struct error *err)
{
    struct subprocess child = subprocess_start(spec, err);

    if (child.pid < 0)
        return nullptr;
    *status = subprocess_wait(child.pid, INFINITY);
    lseek(child.capture, 0, SEEK_SET);
    char *text = file_read_fd(child.capture, limit, nullptr, err);
    close(child.capture);
    return text;
}

int subprocess_wait(pid_t pid, double seconds)
{
    const double give_up_at = time_monotonic() + seconds;
    struct backoff backoff = BACKOFF_POLL(0.0002, 0.01);
    int status = -1;

    while (pid > 0) {
        pid_t reaped = waitpid(pid, &status, isinf(seconds) ? 0 : WNOHANG);
        if (reaped > 0 || (reaped < 0 && errno != EINTR) || time_monotonic() >= give_up_at)
            break;
        backoff_sleep(&backoff);
    }
    return status;
}

pid_t subprocess_reap(int *status)
{
    pid_t pid = waitpid(-1, status, WNOHANG);

    return MAX(pid, 0);
}

void subprocess_end(pid_t pid, bool with_group)
{
    const pid_t target = with_group ? -pid : pid;

    /* If it has been reaped, here or elsewhere, its id may belong to another process. */
    if (waitpid(pid, nullptr, WNOHANG) != 0)
        return;
    kill(target, SIGTERM);
    if (subprocess_wait(pid, 0.1) < 0 && waitpid(pid, nullptr, WNOHANG) == 0) {
        kill(target, SIGKILL);
        subprocess_wait(pid, INFINITY);
    }
}

void subprocess_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* Whether `pid` is a child of ours that is not yet reaped. Far cheaper than reading /proc. */
static int is_child(pid_t pid)
{
    siginfo_t ended;

    return waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Kill only direct children: their ids cannot be reused until we reap them. */
static void kill_children(void)
{
    DIR *processes = opendir("/proc");

    if (!processes)
        return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, nullptr, 10);
        if (pid > 0 && is_child(pid))
            kill(pid, SIGKILL);
    }
    closedir(processes);
}

/* Reaps those who have ended, and says whether any remain. */
static int has_children(void)
{
    pid_t pid;

    while ((pid = waitpid(-1, nullptr, WNOHANG)) > 0)
        continue;
    return pid == 0;
}

void subprocess_kill_all(void)
{
    const double give_up_at = time_monotonic() + 5;

    while (has_children() && time_monotonic() < give_up_at) {
        kill_children();
        usleep(500);
    }
}

struct short_text subprocess_describe_end(int status)
{
    struct short_text formatted;

    if (WIFSIGNALED(status))
        return process_describe_signal(WTERMSIG(status));
    snprintf(formatted.text, sizeof formatted.text, "status %d", WEXITSTATUS(status));
    return formatted;
}

char *subprocess_read_tail(int capture, size_t limit)
{
    off_t size = lseek(capture, 0, SEEK_END), kept = MIN(MAX(size, 0), (off_t)limit);
    char *text = xcalloc((size_t)kept + 1, 1);

    if (pread(capture, text, (size_t)kept, size - kept) < 0)
        text[0] = '\0';
    return text;
}

char *subprocess_take_news(int capture)
{
    enum { NEWS_LIMIT = 16 << 10 };
    char *text = subprocess_read_tail(capture, NEWS_LIMIT);
    /* A form feed, which other readers take for a blank, marks how far it was taken. */
    const char *mark = strrchr(text, '\f');
    char *news = xstrdup(mark ? mark + 1 : text);

    if (*news)
        file_write_all(capture, "\f", 1);
    free(text);
    return news;
}

void subprocess_explain_end(const char *who, int capture, int status, struct error *why)
{
    char tail[512];
    off_t from = MAX(lseek(capture, 0, SEEK_END) - (off_t)sizeof tail, 0);
    ssize_t end = pread(capture, tail, sizeof tail, from);

    while (end > 0 && isspace((unsigned char)tail[end - 1]))
        end--;
    if (end <= 0) {
        error_format(why, "%s ended with %s", who, subprocess_describe_end(status).text);
        return;
    }
    const char *newline = memrchr(tail, '\n', (size_t)end), *line = newline ? newline + 1 : tail;
    line += *line == '\f';
    error_format(why, "%.*s", (int)(tail + end - line), line);
}
