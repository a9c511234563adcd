#include "transport/rank/collectives/scratch.h"

#include "transport/rank/collectives/cost.h"
#include "transport/rank/heap.h"

#include <pthread.h>

/* Blocks of about a segment are all made this size, so that any can stand in for another. */
enum { BLOCK_BYTES = COST_SEGMENT_BYTES + alignof(max_align_t), KEPT_MAX = 32 };

struct scratch {
    struct scratch *next;
    size_t bytes;
    max_align_t memory[];
};

static struct scratch *kept[KEPT_MAX];
static size_t kept_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct scratch *take_kept(void)
{
    pthread_mutex_lock(&lock);
    struct scratch *block = kept_count ? kept[--kept_count] : nullptr;
    pthread_mutex_unlock(&lock);
    return block;
}

static bool keep(struct scratch *block)
{
    pthread_mutex_lock(&lock);
    bool has_room = kept_count < KEPT_MAX;
    if (has_room)
        kept[kept_count++] = block;
    pthread_mutex_unlock(&lock);
    return has_room;
}

void *scratch_add(struct scratch **list, size_t bytes)
{
    if (bytes > BLOCK_BYTES / 2 && bytes < BLOCK_BYTES)
        bytes = BLOCK_BYTES;
    struct scratch *block = bytes == BLOCK_BYTES ? take_kept() : nullptr;
    if (!block)
        block = heap_resize(nullptr, sizeof *block + bytes);
    block->next = *list;
    block->bytes = bytes;
    *list = block;
    return block->memory;
}

void scratch_release(struct scratch *list)
{
    for (struct scratch *next; list; list = next) {
        next = list->next;
        if (list->bytes != BLOCK_BYTES || !keep(list))
            free(list);
    }
}
