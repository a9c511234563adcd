#include "gass/transfer/fsync_batch.h"

#include "common/io/worker_thread.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Forcing a whole file system costs one journal write however many files are ours, but waits for
 * everybody else's writes too. So up to this many files are forced one by one. */
enum { ONE_BY_ONE_MAX = 32 };

struct batch {
    struct strv paths;
    dev_t *forced; /* the file systems that are done */
    size_t forced_count;
};

struct fsync_batch {
    struct event_base *loop;
    task_function *wake;
    void *context;
    json_t *paths;
    struct worker_thread *worker;
};

/* A file that we may not read, or that its file system cannot force, counts as done. */
static int force(const char *path, int (*method)(int))
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int failure = fd < 0 || method(fd) < 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    errno = failure;
    return !failure || failure == EACCES || failure == EINVAL ? 0 : -1;
}

/* Force the file and the folders above it: they hold its name, and may be new as well. */
static int force_with_folders(const char *path, dev_t device)
{
    char *at = realpath(path, nullptr);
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

/* Returns the failure's text, or null. */
static json_t *force_all(const json_t *paths)
{
    struct batch batch = {};
    struct error failure = {""};

    json_strv_value(paths, &batch.paths);
    for (size_t i = 0; i < batch.paths.count && !failure.text[0]; i++)
        if (force_path(&batch, batch.paths.items[i]) < 0)
            error_format(&failure, "cannot force %s to disk: %m", batch.paths.items[i]);
    strv_clear(&batch.paths);
    free(batch.forced);
    return failure.text[0] ? json_text(failure.text) : json_null();
}

struct fsync_batch *fsync_batch_create(struct event_base *loop, task_function *wake, void *context)
{
    struct fsync_batch *flush = xcalloc(1, sizeof *flush);

    *flush =
        (struct fsync_batch){.loop = loop, .wake = wake, .context = context, .paths = json_array()};
    return flush;
}

void fsync_batch_add(struct fsync_batch *flush, const char *path)
{
    json_array_append_new(flush->paths, json_bytes(path));
}

int fsync_batch_advance(struct fsync_batch *flush, struct error *err)
{
    if (json_array_size(flush->paths) == 0)
        return 1;
    if (!flush->worker)
        flush->worker = worker_thread_start(flush->loop, force_all, json_copy(flush->paths),
                                            flush->wake, flush->context);
    const json_t *result = worker_thread_result(flush->worker);
    return json_is_string(result) ? error_set(err, "%s", json_string_value(result))
                                  : result != nullptr;
}

void fsync_batch_destroy(struct fsync_batch *flush)
{
    if (!flush)
        return;
    worker_thread_destroy(flush->worker);
    json_decref(flush->paths);
    free(flush);
}
