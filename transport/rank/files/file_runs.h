/* Many writes in one buffer, as runs of equal blocks: see struct file_run. A strided view thus
 * costs the link little more than its data, and the disk a few long writes. */
#ifndef TRANSPORT_RANK_FILES_FILE_RUNS_H
#define TRANSPORT_RANK_FILES_FILE_RUNS_H

#include "transport/rank/files/file_message.h"

#include <sys/types.h>

/* To begin, set `bytes`, which has room for FILE_DATA_MAX, and leave the rest zero. */
struct file_runs {
    char *bytes;
    size_t length;
    struct file_run last;
    size_t last_at;
};

/* Add the start of a write, and return its length: 0 only if the buffer is full. */
size_t file_runs_add(struct file_runs *runs, const char *data, size_t length, int64_t offset);

/* Do the writes, in order. Returns -1 with errno set, to EINVAL if the buffer is malformed. */
int file_write_runs(int fd, const char *bytes, size_t length);

/* As pread(), but short only at the end of the file. */
ssize_t file_read_fully(int fd, char *data, size_t length, int64_t offset);

#endif
