#include "transport/rank/files/file_runs.h"

#include "transport/rank/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdckdint.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Blocks so close and so many are written as a span, with what lies between them. */
enum { SIEVE_STRIDE_MAX = 4 << 10, SIEVE_COUNT_MIN = 16, SIEVE_SPAN_MAX = 1 << 20 };

/* Returns false if the write does not continue the run. */
static bool extend(struct file_run *run, size_t length, int64_t offset)
{
    const int64_t distance = offset - run->offset;

    if (run->count == 1 && distance == run->length) {
        run->length += length;
        return true;
    }
    if (length != run->length || distance < run->length
        || (run->count > 1 && distance != run->stride * run->count))
        return false;
    if (run->count++ == 1)
        run->stride = distance;
    return true;
}

size_t file_runs_add(struct file_runs *runs, const char *data, size_t length, int64_t offset)
{
    const size_t room = FILE_DATA_MAX - runs->length;

    if (room <= sizeof runs->last)
        return 0;
    length = MIN(length, room - sizeof runs->last);
    if (runs->length == 0 || !extend(&runs->last, length, offset)) {
        runs->last = (struct file_run){offset, (int64_t)length, length, 1};
        runs->last_at = runs->length;
        runs->length += sizeof runs->last;
    }
    memcpy(runs->bytes + runs->last_at, &runs->last, sizeof runs->last);
    memcpy(runs->bytes + runs->length, data, length);
    runs->length += length;
    return length;
}

ssize_t file_read_fully(int fd, char *data, size_t length, int64_t offset)
{
    size_t done = 0;

    for (ssize_t step = 1; step > 0 && done < length; done += step)
        if ((step = pread64(fd, data + done, length - done, offset + (int64_t)done)) < 0)
            return -1;
    return (ssize_t)done;
}

static int write_fully(int fd, const char *data, size_t length, int64_t offset)
{
    ssize_t step;

    for (size_t done = 0; done < length; done += step) {
        errno = EIO;
        if ((step = pwrite64(fd, data + done, length - done, offset + (int64_t)done)) <= 0)
            return -1;
    }
    return 0;
}

/* Read the span, put the blocks in and write it back. It takes the lock that ROMIO takes for the
 * same, in case the file is open in another way too. Returns false if that cannot be done. */
static bool sieve(int fd, const struct file_run *run, const char *data)
{
    const size_t span = run->stride * (run->count - 1) + run->length;
    struct flock64 range = {.l_type = F_WRLCK, .l_start = run->offset, .l_len = (int64_t)span};

    if (fcntl(fd, F_OFD_SETLK, &range) < 0)
        return false;
    char *bytes = heap_resize(nullptr, span);
    ssize_t present = file_read_fully(fd, bytes, span, run->offset);
    if (present >= 0) {
        memset(bytes + present, 0, span - present);
        for (size_t i = 0; i < run->count; i++)
            memcpy(bytes + i * run->stride, data + i * run->length, run->length);
    }
    bool written = present >= 0 && write_fully(fd, bytes, span, run->offset) == 0;
    free(bytes);
    range.l_type = F_UNLCK;
    fcntl(fd, F_OFD_SETLK, &range);
    return written;
}

static int write_run(int fd, struct file_run run, const char *data)
{
    bool sieves = run.count >= SIEVE_COUNT_MIN && run.stride <= SIEVE_STRIDE_MAX;

    while (run.count > 0) {
        struct file_run part = run;

        part.count = sieves ? MIN(run.count, SIEVE_SPAN_MAX / run.stride) : 1;
        if (sieves && !(sieves = sieve(fd, &part, data)))
            continue;
        if (!sieves && write_fully(fd, data, run.length, run.offset) < 0)
            return -1;
        data += (size_t)part.count * run.length;
        run.offset += part.count * run.stride;
        run.count -= part.count;
    }
    return 0;
}

static bool is_sound(const struct file_run *run, size_t room)
{
    int64_t end;

    return run->offset >= 0 && run->stride > 0 && (run->count == 1 || run->stride >= run->length)
           && (uint64_t)run->length * run->count <= room && !ckd_mul(&end, run->stride, run->count)
           && !ckd_add(&end, end, run->offset) && !ckd_add(&end, end, run->length);
}

int file_write_runs(int fd, const char *bytes, size_t length)
{
    struct file_run run;

    while (length >= sizeof run) {
        memcpy(&run, bytes, sizeof run);
        if (run.length == 0 || !is_sound(&run, length - sizeof run))
            break;
        if (write_run(fd, run, bytes + sizeof run) < 0)
            return -1;
        bytes += sizeof run + (size_t)run.length * run.count;
        length -= sizeof run + (size_t)run.length * run.count;
    }
    errno = EINVAL;
    return length == 0 ? 0 : -1;
}
