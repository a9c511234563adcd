#include "gass/transfer/compare.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_SIZE = 128 << 10 };

static ssize_t read_block(const char *path, bool is_link, off_t offset, char *block)
{
    if (is_link)
        return offset ? 0 : readlink(path, block, BLOCK_SIZE);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    ssize_t got = fd < 0 ? -1 : pread(fd, block, BLOCK_SIZE, offset);

    if (fd >= 0)
        close(fd);
    return got;
}

enum comparison compare_step(const char *one, const char *other, off_t *compared)
{
    static char ours[BLOCK_SIZE], theirs[BLOCK_SIZE];
    struct stat first, second;

    if (lstat(one, &first) < 0 || lstat(other, &second) < 0
        || (first.st_mode & S_IFMT) != (second.st_mode & S_IFMT) || first.st_size != second.st_size)
        return COMPARE_DIFFERENT;
    ssize_t size = read_block(one, S_ISLNK(first.st_mode), *compared, ours);
    if (size < 0 || read_block(other, S_ISLNK(first.st_mode), *compared, theirs) != size
        || memcmp(ours, theirs, (size_t)size) != 0)
        return COMPARE_DIFFERENT;
    *compared += size;
    return size && *compared < first.st_size ? COMPARE_SAME_SO_FAR : COMPARE_SAME;
}

bool compare_is_complete(const char *one, const char *other)
{
    char *first = realpath(one, nullptr), *second = realpath(other, nullptr);
    enum comparison comparison = first && second ? COMPARE_SAME_SO_FAR : COMPARE_DIFFERENT;

    for (off_t compared = 0; comparison == COMPARE_SAME_SO_FAR;)
        comparison = compare_step(first, second, &compared);
    free(first);
    free(second);
    return comparison == COMPARE_SAME;
}
