#include "transport/rank/collectives/site_map.h"

#include "transport/rank/heap.h"
#include "transport/rank/rank_process.h"

#include <pthread.h>

#define uthash_fatal(message) heap_exhausted()
#include <uthash.h>

/* An attribute would be the usual cache, but MPICH's attribute list is not safe to use from the
 * delete callbacks of a communicator that is being freed, and libraries do call collectives there.
 * So an entry stays until MPICH reuses its handle, which shows as a different group. */
struct cached {
    MPI_Comm comm;
    MPI_Group group; /* held, so that no other group can get this handle */
    struct site_map *topology;
    UT_hash_handle hh;
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct cached *cache;
static MPI_Group world_group, site_group;
static uint32_t round_trip_us;

void site_map_start(void)
{
    const struct rank_layout *layout = process_layout();
    int *ranks = heap_zeroed(layout->size, sizeof *ranks);
    int count = 0;

    for (uint32_t rank = 0; rank < layout->size; rank++) {
        if (layout->site_of[rank] == layout->site_of[process_page()->rank])
            ranks[count++] = (int)rank;
    }
    mpi.Comm_group(MPI_COMM_WORLD, &world_group);
    mpi.Group_incl(world_group, count, ranks, &site_group);
    free(ranks);
    round_trip_us = layout->round_trip_us;
}

uint32_t site_map_round_trip_us(void)
{
    return round_trip_us;
}

MPI_Group site_map_site_group(void)
{
    return site_group;
}

/* Takes over `group_of`, whose groups are numbered in the order of their first ranks. */
static struct partition partition_create(int *group_of, int count, int size)
{
    struct partition partition = {
        .count = count,
        .ranks = heap_zeroed(size, sizeof(int)),
        .first = heap_zeroed(count + 1, sizeof(int)),
        .group_of = group_of,
        .index_of = heap_zeroed(size, sizeof(int)),
    };

    for (int rank = 0; rank < size; rank++)
        partition.index_of[rank] = partition.first[group_of[rank] + 1]++;
    for (int group = 0; group < count; group++) {
        if (partition.first[group + 1] > partition.largest)
            partition.largest = partition.first[group + 1];
        partition.first[group + 1] += partition.first[group];
    }
    for (int rank = 0; rank < size; rank++)
        partition.ranks[partition.first[group_of[rank]] + partition.index_of[rank]] = rank;
    return partition;
}

static void partition_destroy(struct partition *partition)
{
    free(partition->ranks);
    free(partition->first);
    free(partition->group_of);
    free(partition->index_of);
}

static struct partition partition_by_site(const int *world_ranks, int size)
{
    const struct rank_layout *layout = process_layout();
    int *number = heap_zeroed(layout->site_count, sizeof *number); /* by site, from 1 */
    int *group_of = heap_zeroed(size, sizeof *group_of);
    int count = 0;

    for (int rank = 0; rank < size; rank++) {
        uint32_t site = layout->site_of[world_ranks[rank]];
        if (!number[site])
            number[site] = ++count;
        group_of[rank] = number[site] - 1;
    }
    free(number);
    return partition_create(group_of, count, size);
}

static struct partition partition_by_run(const struct partition *sites, int size)
{
    int *group_of = heap_zeroed(size, sizeof *group_of);

    for (int rank = 1; rank < size; rank++)
        group_of[rank] = group_of[rank - 1] + (sites->group_of[rank] != sites->group_of[rank - 1]);
    return partition_create(group_of, group_of[size - 1] + 1, size);
}

static int *translate_all(MPI_Group from, int size, MPI_Group to)
{
    int *ranks = heap_zeroed(size, sizeof *ranks);
    int *translated = heap_zeroed(size, sizeof *translated);

    for (int rank = 0; rank < size; rank++)
        ranks[rank] = rank;
    mpi.Group_translate_ranks(from, size, ranks, to, translated);
    free(ranks);
    return translated;
}

static void site_map_destroy(struct site_map *topology)
{
    if (!topology)
        return;
    partition_destroy(&topology->sites);
    partition_destroy(&topology->runs);
    free(topology->site_rank);
    free(topology);
}

static struct site_map *site_map_create(MPI_Group group)
{
    struct site_map *topology = heap_zeroed(1, sizeof *topology);
    struct partition *sites = &topology->sites;

    mpi.Group_size(group, &topology->size);
    mpi.Group_rank(group, &topology->rank);
    int *world_ranks = translate_all(group, topology->size, world_group);
    *sites = partition_by_site(world_ranks, topology->size);
    free(world_ranks);
    if (sites->count == 1) {
        site_map_destroy(topology);
        return nullptr;
    }
    topology->runs = partition_by_run(sites, topology->size);
    topology->site_rank = translate_all(group, topology->size, site_group);
    topology->remote_rank = partition_member(sites, sites->group_of[topology->rank] == 0, 0);
    return topology;
}

static struct cached *cache_entry(MPI_Comm comm)
{
    struct cached *entry;

    HASH_FIND_INT(cache, &comm, entry);
    if (!entry) {
        entry = heap_zeroed(1, sizeof *entry);
        entry->comm = comm;
        entry->group = MPI_GROUP_NULL;
        HASH_ADD_INT(cache, comm, entry);
    }
    return entry;
}

const struct site_map *site_map_of(MPI_Comm comm)
{
    MPI_Group group;
    int size;

    mpi.Comm_size(comm, &size);
    mpi.Comm_group(comm, &group);
    pthread_mutex_lock(&cache_lock);
    struct cached *entry = cache_entry(comm);
    MPI_Group spare = entry->group;
    if (group != entry->group) {
        site_map_destroy(entry->topology);
        entry->topology = site_map_create(group);
        entry->group = group;
    }
    const struct site_map *topology = entry->topology;
    pthread_mutex_unlock(&cache_lock);
    if (spare != MPI_GROUP_NULL)
        mpi.Group_free(&spare);
    /* MPICH's thread communicators have more ranks than their groups have processes. */
    return topology && topology->size == size ? topology : nullptr;
}

void site_map_set_rate(MPI_Comm comm, uint32_t wan_rate)
{
    struct cached *entry;

    pthread_mutex_lock(&cache_lock);
    HASH_FIND_INT(cache, &comm, entry);
    if (entry && entry->topology)
        entry->topology->sites.wan_rate = entry->topology->runs.wan_rate = wan_rate;
    pthread_mutex_unlock(&cache_lock);
}
