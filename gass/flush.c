#include "gass/flush.h"

#include "common/file.h"
#include "common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Forcing a whole file system costs one commit however many files are ours, but waits for everybody
 * else's writes too. So up to this many files are forced one by one. */
enum { ONE_BY_ONE_MAX = 32 };

/* The thread's own, so that nobody has to wait for it. */
struct batch {
    struct words paths;
    dev_t *forced; /* the file systems that are done */
    size_t forced_count;
    int report; /* takes a struct error, which is empty if all went well */
};

struct flush {
    struct event_base *loop;
    task_function *wake;
    void *context;
    struct words paths;
    int report, result;
    struct task *listener;
    struct error failure;
};

/* What we may not read, or its file system has no means to force, is as safe as it can be made. */
static int force(const char *path, int (*method)(int))
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int failure = fd < 0 || method(fd) < 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    errno = failure;
    return !failure || failure == EACCES || failure == EINVAL ? 0 : -1;
}

/* Its name is in its folder, and the folders on the way may be new as well. */
static int force_with_folders(const char *path, dev_t device)
{
    char *at = realpath(path, NULL);
    struct stat status;
    int result = at ? force(at, fsync) : -1;

    while (result == 0 && at[1]) {
        char *parent = path_parent(at);
        free(at);
        at = parent;
        if (stat(at, &status) < 0 || status.st_dev != device)
            break;
        result = force(at, fsync);
    }
    free(at);
    return result;
}

static int force_path(struct batch *batch, const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return -1;
    for (size_t i = 0; i < batch->forced_count; i++)
        if (batch->forced[i] == status.st_dev)
            return 0;
    if (S_ISREG(status.st_mode) && batch->paths.count <= ONE_BY_ONE_MAX)
        return force_with_folders(path, status.st_dev);
    *ARRAY_APPEND(batch->forced, batch->forced_count) = status.st_dev;
    return force(path, syncfs);
}

static void batch_destroy(struct batch *batch)
{
    words_clear(&batch->paths);
    free(batch->forced);
    free(batch);
}

static void *force_batch(void *context)
{
    struct batch *batch = context;
    struct error failure = {""};
    int report = batch->report;

    for (size_t i = 0; i < batch->paths.count && !failure.text[0]; i++)
        if (force_path(batch, batch->paths.items[i]) < 0)
            error_format(&failure, "cannot force %s to disk: %m", batch->paths.items[i]);
    batch_destroy(batch);
    send(report, &failure, sizeof failure, MSG_NOSIGNAL);
    close(report);
    return NULL;
}

static void hear_report(void *context)
{
    struct flush *flush = context;

    if (file_read_all(flush->report, &flush->failure, sizeof flush->failure) < 0)
        error_format(&flush->failure, "cannot force files to disk: %m");
    flush->result = flush->failure.text[0] ? -1 : 1;
    task_cancel(flush->listener);
    flush->wake(flush->context);
}

/* Returns 0, or -1 with errno set. */
static int start(struct flush *flush)
{
    pthread_t thread;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    struct batch *batch = xcalloc(1, sizeof *batch);
    *batch = (struct batch){.paths = flush->paths, .report = pair[1]};
    flush->paths = (struct words){0};
    flush->report = pair[0];
    int failure = pthread_create(&thread, NULL, force_batch, batch);
    if (failure) {
        batch_destroy(batch);
        close(pair[1]);
        errno = failure;
        return -1;
    }
    pthread_detach(thread);
    flush->listener = task_on_readable(flush->loop, flush->report, hear_report, flush);
    return 0;
}

struct flush *flush_create(struct event_base *loop, task_function *wake, void *context)
{
    struct flush *flush = xcalloc(1, sizeof *flush);

    *flush = (struct flush){.loop = loop, .wake = wake, .context = context, .report = -1};
    return flush;
}

void flush_add(struct flush *flush, const char *path)
{
    words_add(&flush->paths, path);
}

int flush_advance(struct flush *flush, struct error *err)
{
    if (!flush->result && !flush->listener) {
        if (!flush->paths.count)
            flush->result = 1;
        else if (start(flush) < 0)
            flush->result = error_set(&flush->failure, "cannot force files to disk: %m");
    }
    *err = flush->failure;
    return flush->result;
}

void flush_destroy(struct flush *flush)
{
    if (!flush)
        return;
    task_destroy(flush->listener);
    if (flush->report >= 0)
        close(flush->report);
    words_clear(&flush->paths);
    free(flush);
}
