/* The ranks that take part in one stage of an operation: those of one group, or the leaders of all
 * groups. Members are numbered from 0 in rank order. */
#ifndef TRANSPORT_RANK_COLLECTIVES_TEAM_H
#define TRANSPORT_RANK_COLLECTIVES_TEAM_H

#include "transport/rank/collectives/cost.h"
#include "transport/rank/collectives/site_map.h"

struct team {
    const struct partition *partition;
    bool of_leaders;
    int size, me;
    int root;  /* the member at which rooted patterns start or end */
    int group; /* this rank's group */
    int turn;  /* the index in each group of its leader */
};

/* The two stages of an operation, as `rank` sees them. The root of `group` is its leader, and
 * `leaders` concerns this rank only if it `leads`. */
struct teams {
    struct team group, leaders;
    bool leads;
};

/* Leaders are chosen so that `root` is one of them, and is their root. Different roots thus spread
 * the work over a site's ranks. */
struct teams team_split(const struct partition *partition, int rank, int root);

int team_rank(const struct team *team, int member);

/* The position in the partition of the first rank that `member` stands for. `member` may be the
 * team's size, which gives the end. */
int team_position(const struct team *team, int member);

enum shape team_shape(const struct team *team, enum task task, size_t bytes);

#endif
