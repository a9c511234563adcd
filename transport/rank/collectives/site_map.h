/* Which ranks of a communicator are at which site. */
#ifndef TRANSPORT_RANK_COLLECTIVES_SITE_MAP_H
#define TRANSPORT_RANK_COLLECTIVES_SITE_MAP_H

#include "transport/rank/front/mpi_library.h"

#include <stdint.h>

/* A communicator's ranks in groups. Groups, and the ranks in each, are in rank order. */
struct partition {
    int count;
    int largest;       /* the size of the largest group */
    int *ranks;        /* by position: group after group */
    int *first;        /* by group, and one more: the position of its first rank */
    int *group_of;     /* by rank */
    int *index_of;     /* by rank: its place in its group */
    uint32_t wan_rate; /* between groups, as the communicator's ranks have agreed; see cost.h */
};

struct site_map {
    int size, rank;
    struct partition sites;
    struct partition runs; /* of consecutive ranks at one site, for when rank order matters */
    int *site_rank;        /* by rank: its rank in site_map_site_group(), or MPI_UNDEFINED */
    int remote_rank;       /* some rank that is at another site */
};

/* Called once, at the start of MPI. */
void site_map_start(void);

/* The ranks of MPI_COMM_WORLD that are at this site. */
MPI_Group site_map_site_group(void);

/* The longest round trip between two sites, as it was at the start of MPI. */
uint32_t site_map_round_trip_us(void);

/* The site map of the intracommunicator `comm`, valid as long as `comm` is, or nullptr if its ranks
 * are all at one site. Takes no communication, and is safe to call from any thread. */
const struct site_map *site_map_of(MPI_Comm comm);

/* Set the rate in the site map of `comm`, if it has one yet. Makes no call to MPI. */
void site_map_set_rate(MPI_Comm comm, uint32_t wan_rate);

static inline int partition_group_size(const struct partition *partition, int group)
{
    return partition->first[group + 1] - partition->first[group];
}

/* The rank at `index` in `group`, counting round the group as often as it takes. */
static inline int partition_member(const struct partition *partition, int group, int index)
{
    return partition
        ->ranks[partition->first[group] + index % partition_group_size(partition, group)];
}

#endif
