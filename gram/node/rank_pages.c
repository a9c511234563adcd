#include "gram/node/rank_pages.h"

#include "common/util/memory.h"
#include "gass/output/output_record.h"
#include "protocol/plan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static_assert((int)PLAN_MAX_SITES <= (int)RANK_SITES_MAX, "a layout has room for every site");

static size_t layout_size(uint32_t world_size)
{
    return sizeof(struct rank_layout) + world_size * sizeof(uint32_t);
}

static size_t page_size(uint32_t world_size)
{
    return sizeof(struct rank_page) + world_size * sizeof(struct rank_traffic);
}

/* Sealed, since a rank that shrank the file would crash us when we read it. */
static void *share_memory(const char *name, size_t size, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return nullptr;
    void *memory = ftruncate(*fd, (off_t)size) < 0 || fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0
                       ? MAP_FAILED
                       : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (memory != MAP_FAILED)
        return memory;
    close(*fd);
    *fd = -1;
    return nullptr;
}

static void fill_sites(struct rank_layout *layout, const struct world_layout *world)
{
    /* By the job's site: its number in this world, plus 1. */
    uint32_t numbers[PLAN_MAX_SITES] = {};
    uint32_t rank = 0;

    for (size_t i = 0; i < world->run_count; i++) {
        uint32_t site = world->sites[i].site, count = world->sites[i].count,
                 lan = world->sites[i].lan;
        if (site >= PLAN_MAX_SITES || lan >= PLAN_MAX_SITES)
            return;
        if (!numbers[site])
            numbers[site] = ++layout->site_count;
        layout->lan_of[numbers[site] - 1] = (uint16_t)lan;
        while (count-- > 0 && rank < layout->size)
            layout->site_of[rank++] = numbers[site] - 1;
    }
}

struct rank_layout *layout_create(const struct world_layout *world,
                                  const struct node_prepare *orders, int *fd)
{
    uint32_t size = world->size;
    struct rank_layout *layout = share_memory("gridrun-layout", layout_size(size), fd);

    if (!layout)
        return nullptr;
    layout->magic = RANK_CONTRACT_MAGIC;
    layout->size = size;
    layout->is_undecided = world->mode == MPI_MODE_AUTO;
    layout->is_carried = world->mode == MPI_MODE_CARRIED;
    layout->route_tcp = orders->route_tcp;
    layout->native_collectives = orders->native_collectives;
    fill_sites(layout, world);
    return layout;
}

void layout_destroy(struct rank_layout *layout, uint32_t world_size)
{
    if (layout)
        munmap(layout, layout_size(world_size));
}

struct rank_page *page_create(uint32_t rank, uint32_t world_size, int *fd)
{
    struct rank_page *page = share_memory("gridrun-page", page_size(world_size), fd);

    if (page) {
        page->magic = RANK_CONTRACT_MAGIC;
        page->rank = rank;
    }
    return page;
}

void page_destroy(struct rank_page *page, uint32_t world_size)
{
    if (page)
        munmap(page, page_size(world_size));
}

json_t *page_list_traffic(const struct rank_page *page, uint32_t world_first, uint32_t world_size)
{
    struct traffic traffic = {};

    /* Reading the counters of a rank that never used them would only fault their pages in. */
    for (uint32_t to = 0; (page->flags & RANK_ROUTED) && to < world_size; to++) {
        if (!page->sent[to].messages)
            continue;
        *ARRAY_APPEND(traffic.sent, traffic.count) =
            (struct traffic_pair){world_first + to, page->sent[to].messages, page->sent[to].bytes};
    }
    json_t *list = traffic.count ? ENCODE(traffic, &traffic) : nullptr;
    free(traffic.sent);
    return list;
}
