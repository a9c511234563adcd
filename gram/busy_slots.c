#include "gram/busy_slots.h"

#include "common/util/backoff.h"
#include "common/util/file.h"
#include "common/util/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>
#include <uthash.h>

/* An offset in the file is a hash of the node's name, a process id and a slot's number. */
enum { NODE_BITS = 24, PID_BITS = 22, SLOT_BITS = 16 };
/* A node with more jobs than this is busy enough, and counting them takes time. */
enum { JOBS_COUNTED = 256 };
static const double TURN_SECONDS = 0.2;

int busy_slots_open(const struct agent_config *config)
{
    char *path = path_join(config->spool, "slots");
    int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IRGRP | S_IROTH);

    free(path);
    return fd;
}

void busy_slots_begin_turn(int fd)
{
    const double give_up_at = time_monotonic() + TURN_SECONDS;
    struct backoff backoff = BACKOFF_POLL(0.0005, 0.01);

    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK
           && time_monotonic() < give_up_at)
        backoff_sleep(&backoff);
}

void busy_slots_end_turn(int fd)
{
    flock(fd, LOCK_UN);
}

static off_t offset_of_node(const char *node)
{
    unsigned hash;

    HASH_VALUE(node, strlen(node), hash);
    return (off_t)(hash % (1U << NODE_BITS)) << (PID_BITS + SLOT_BITS);
}

/* The kernel names one lock at a time, and not always the first. */
static off_t count_locked(int fd, off_t start, off_t end, int *locks_left)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = end - start};

    if (start >= end || *locks_left == 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return 0;
    --*locks_left;
    off_t from = MAX(lock.l_start, start);
    off_t to = lock.l_len && lock.l_len < end - lock.l_start ? lock.l_start + lock.l_len : end;
    off_t before = count_locked(fd, start, from, locks_left);
    return before + (to - from) + count_locked(fd, to, end, locks_left);
}

long busy_slots_count(int fd, const char *node)
{
    off_t start = offset_of_node(node);
    int locks_left = JOBS_COUNTED;

    return count_locked(fd, start, start + ((off_t)1 << (PID_BITS + SLOT_BITS)), &locks_left);
}

void busy_slots_take(int fd, const char *node, long count)
{
    struct flock lock = {.l_type = F_RDLCK,
                         .l_start = offset_of_node(node) + ((off_t)getpid() << SLOT_BITS),
                         .l_len = MIN(count, 1 << SLOT_BITS)};

    if (count > 0)
        fcntl(fd, F_SETLK, &lock);
}
