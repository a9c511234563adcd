#include "launcher/output/append_mark.h"

#include "common/util/file.h"
#include "common/util/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

struct append_mark append_mark_begin(uint64_t file_size)
{
    struct append_mark mark = {};

    for (int i = 0; i < MARK_PLACES; i++)
        mark.places[i].file_size = file_size;
    return mark;
}

void append_mark_advance(struct append_mark *mark, struct append_place after, const char *start,
                         size_t size)
{
    mark->places[MARK_BEFORE_APPEND] = mark->places[MARK_AFTER_APPEND];
    mark->places[MARK_AFTER_APPEND] = after;
    mark->size = size;
    memcpy(mark->start, start, MIN(size, sizeof mark->start));
}

void append_mark_age(struct append_mark *mark)
{
    mark->places[MARK_OLDEST] = mark->places[MARK_OLDER];
    mark->places[MARK_OLDER] = mark->places[MARK_AFTER_APPEND];
}

/* Truncate a partial append, unless those bytes are another writer's. Returns the file's size. */
static uint64_t take_back_half(const struct append_mark *mark, const char *path, uint64_t file_size)
{
    uint64_t end = mark->places[MARK_AFTER_APPEND].file_size, start = end - MIN(end, mark->size);
    char found[sizeof mark->start];
    int fd = file_size > start && file_size < end ? open(path, O_RDWR | O_CLOEXEC) : -1;

    if (fd < 0)
        return file_size;
    size_t size = MIN(file_size - start, sizeof found);
    bool is_taken_back = pread(fd, found, size, (off_t)start) == (ssize_t)size
                         && memcmp(found, mark->start, size) == 0
                         && ftruncate(fd, (off_t)start) == 0;
    close(fd);
    return is_taken_back ? start : file_size;
}

void append_mark_recover(struct append_mark *mark, const char *path, int first)
{
    struct stat status;
    int reached = first;
    /* If the file cannot be reached, assume that it is unchanged. */
    uint64_t size = file_stat_fresh(path, &status) == 0
                        ? take_back_half(mark, path, (uint64_t)status.st_size)
                        : mark->places[first].file_size;

    while (reached < MARK_PLACES && mark->places[reached].file_size > size)
        reached++;
    /* If no place fits, the user has emptied the file, and does not want that output again. */
    struct append_place place = mark->places[reached < MARK_PLACES ? reached : first];
    place.file_size = size;
    for (int i = 0; i <= MIN(reached, MARK_PLACES - 1); i++)
        mark->places[i] = place;
    mark->size = 0;
}

bool append_mark_read_old(const struct job_record *record, unsigned site, size_t index,
                          struct append_mark *mark)
{
    /* Once the file is `end` long, it holds `given` bytes from the site. */
    struct {
        uint64_t given, end, size;
        char start[sizeof mark->start];
    } old;
    char *path = xasprintf("%s/appended.%u", record->folder, site);
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    free(path);
    if (fd < 0)
        return false;
    bool exists = pread(fd, &old, sizeof old, (off_t)(index * sizeof old)) == sizeof old;
    close(fd);
    if (!exists)
        return false;
    struct append_place before = {.ahead = old.given - MIN(old.given, old.size),
                                  .file_size = old.end - MIN(old.end, old.size)};
    for (int i = 0; i < MARK_PLACES; i++)
        mark->places[i] = before;
    append_mark_advance(mark, (struct append_place){.ahead = old.given, .file_size = old.end},
                        old.start, old.size);
    return true;
}
