#include "transport/rank/files/file_digest.h"

#include "transport/rank/heap.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK_SIZE = 1 << 20, REMEMBERED = 64 };

/* A file that changed this recently could change again with the same ctime, so its digest is not
 * remembered. */
enum { SETTLING_SECONDS = 3 };

struct key {
    uint64_t device, inode, size, seconds, nanoseconds, part, parts;
};

/* A program may open one large input again in every step. */
static struct {
    struct key key;
    uint64_t digest;
} remembered[REMEMBERED];
static unsigned remembered_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool recall(const struct key *key, uint64_t *digest)
{
    size_t i = 0;

    pthread_mutex_lock(&lock);
    while (i < REMEMBERED && memcmp(&remembered[i].key, key, sizeof *key) != 0)
        i++;
    if (i < REMEMBERED)
        *digest = remembered[i].digest;
    pthread_mutex_unlock(&lock);
    return i < REMEMBERED;
}

static void remember(const struct key *key, uint64_t digest)
{
    pthread_mutex_lock(&lock);
    size_t i = remembered_count++ % REMEMBERED;
    remembered[i].key = *key;
    remembered[i].digest = digest;
    pthread_mutex_unlock(&lock);
}

/* Each step can be undone, so a change of one word always changes the result. */
static uint64_t mix(uint64_t state, uint64_t word)
{
    const uint64_t odd = 0x9e3779b97f4a7c15U;

    state = (state ^ word) * odd;
    state = (state ^ state >> 32) * odd;
    return state ^ state >> 32;
}

static bool read_block(int fd, char *block, size_t length, off_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(fd, block + done, length - done, offset + (off_t)done);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool digest_blocks(int fd, const struct key *key, uint64_t *digest)
{
    uint64_t *words = heap_resize(nullptr, BLOCK_SIZE), offset = key->part * BLOCK_SIZE;

    for (*digest = 0; offset < key->size; offset += key->parts * BLOCK_SIZE) {
        size_t length = MIN(key->size - offset, BLOCK_SIZE), count = howmany(length, sizeof *words);
        uint64_t state = mix(offset, key->size);

        words[count - 1] = 0;
        if (!read_block(fd, (char *)words, length, (off_t)offset))
            break;
        for (size_t i = 0; i < count; i++)
            state = mix(state, words[i]);
        *digest += state;
    }
    free(words);
    return offset >= key->size;
}

static bool digest_open_file(int fd, int part, int parts, uint64_t *digest)
{
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    struct key key = {status.st_dev,          status.st_ino, status.st_size, status.st_ctim.tv_sec,
                      status.st_ctim.tv_nsec, part,          parts};
    bool settled = time(nullptr) > status.st_ctime + SETTLING_SECONDS;
    if (recall(&key, digest))
        return true;
    if (!digest_blocks(fd, &key, digest))
        return false;
    if (settled)
        remember(&key, *digest);
    return true;
}

bool digest_part(const char *path, int part, int parts, uint64_t *digest)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;
    bool done = digest_open_file(fd, part, parts, digest);
    close(fd);
    return done;
}
