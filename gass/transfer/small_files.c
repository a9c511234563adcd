#include "gass/transfer/small_files.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A batch is files of one folder, since threads in the same folder wait for its lock. It is short,
 * as the event loop may have to wait for one. */
enum { BATCH_FILES = 100, BATCH_BYTES = 512 << 10, THREADS = 4, FILES_WORTH_THREADS = 256 };

struct batch {
    int folder;
    size_t count, used;
    struct new_file files[BATCH_FILES];
    char content[BATCH_BYTES];
};

struct small_files {
    struct batch *filling; /* nullptr if no file waits to be submitted */
    size_t added, thread_count;
    pthread_t threads[THREADS];

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t changed;
    struct batch *offered; /* to the next thread that is free */
    size_t busy;
    bool is_ending;
    int failure; /* errno */
    char failed[NAME_MAX + 1];
};

/* Not every file system has modes, so failing to set one is no error. */
int new_file_open(int folder, const char *name, mode_t mode)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    if (fd >= 0)
        fchmod(fd, mode);
    return fd;
}

int new_file_close(int fd, struct timespec time)
{
    if (time.tv_sec)
        futimens(fd, (struct timespec[]){time, time});
    return close(fd);
}

/* Returns 0 or an errno. */
static int write_file(int folder, const struct new_file *file, const char *content)
{
    int fd = new_file_open(folder, file->name, file->mode);

    if (fd < 0)
        return errno;
    int failure = file_write_all(fd, content, file->size) < 0 ? errno : 0;
    return new_file_close(fd, file->time) < 0 && !failure ? errno : failure;
}

static void write_batch(struct small_files *files, const struct batch *batch)
{
    const char *content = batch->content;

    for (size_t i = 0; i < batch->count; content += batch->files[i++].size) {
        int failure = write_file(batch->folder, &batch->files[i], content);
        if (!failure)
            continue;
        pthread_mutex_lock(&files->lock);
        if (!files->failure) {
            files->failure = failure;
            memcpy(files->failed, batch->files[i].name, sizeof files->failed);
        }
        pthread_mutex_unlock(&files->lock);
        return;
    }
}

static void *work(void *context)
{
    struct small_files *files = context;

    pthread_mutex_lock(&files->lock);
    while (files->offered || !files->is_ending) {
        struct batch *batch = files->offered;
        if (!batch) {
            pthread_cond_wait(&files->changed, &files->lock);
            continue;
        }
        files->offered = nullptr;
        files->busy++;
        pthread_cond_broadcast(&files->changed);
        pthread_mutex_unlock(&files->lock);
        write_batch(files, batch);
        close(batch->folder);
        free(batch);
        pthread_mutex_lock(&files->lock);
        files->busy--;
        pthread_cond_broadcast(&files->changed);
    }
    pthread_mutex_unlock(&files->lock);
    return nullptr;
}

/* Returns whether a thread will write the batch. */
static bool offer(struct small_files *files, struct batch *batch)
{
    if (files->added >= FILES_WORTH_THREADS && files->thread_count < THREADS
        && process_start_thread(&files->threads[files->thread_count], work, files) == 0)
        files->thread_count++;
    int folder = files->thread_count ? fcntl(batch->folder, F_DUPFD_CLOEXEC, 0) : -1;
    if (folder < 0)
        return false;
    batch->folder = folder;
    pthread_mutex_lock(&files->lock);
    while (files->offered)
        pthread_cond_wait(&files->changed, &files->lock);
    files->offered = batch;
    pthread_cond_broadcast(&files->changed);
    pthread_mutex_unlock(&files->lock);
    return true;
}

void small_files_submit(struct small_files *files)
{
    struct batch *batch = files->filling;

    files->filling = nullptr;
    if (!batch || offer(files, batch))
        return;
    write_batch(files, batch);
    free(batch);
}

char *small_files_add(struct small_files *files, int folder, const struct new_file *file)
{
    struct batch *batch = files->filling;

    if (batch
        && (batch->folder != folder || batch->count == BATCH_FILES
            || batch->used + file->size > BATCH_BYTES))
        small_files_submit(files);
    batch = files->filling;
    if (!batch) {
        batch = files->filling = xcheck(malloc(sizeof *batch));
        batch->folder = folder;
        batch->count = batch->used = 0;
    }
    files->added++;
    batch->files[batch->count++] = *file;
    batch->used += file->size;
    return batch->content + batch->used - file->size;
}

const char *small_files_find_failure(struct small_files *files, bool wait)
{
    if (wait)
        small_files_submit(files);
    pthread_mutex_lock(&files->lock);
    while (wait && (files->offered || files->busy))
        pthread_cond_wait(&files->changed, &files->lock);
    int failure = files->failure;
    pthread_mutex_unlock(&files->lock);
    errno = failure;
    return failure ? files->failed : nullptr;
}

struct small_files *small_files_create(void)
{
    struct small_files *files = xcalloc(1, sizeof *files);

    pthread_mutex_init(&files->lock, nullptr);
    pthread_cond_init(&files->changed, nullptr);
    return files;
}

void small_files_destroy(struct small_files *files)
{
    if (!files)
        return;
    pthread_mutex_lock(&files->lock);
    files->is_ending = true;
    pthread_cond_broadcast(&files->changed);
    pthread_mutex_unlock(&files->lock);
    for (size_t i = 0; i < files->thread_count; i++)
        pthread_join(files->threads[i], nullptr);
    pthread_cond_destroy(&files->changed);
    pthread_mutex_destroy(&files->lock);
    free(files->filling);
    free(files);
}
