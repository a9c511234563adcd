#include "transport/rank/collectives/team.h"

struct teams team_split(const struct partition *partition, int rank, int root)
{
    struct team common = {
        .partition = partition,
        .group = partition->group_of[rank],
        .turn = partition->index_of[root],
    };
    struct teams teams = {.group = common, .leaders = common};

    teams.group.size = partition_group_size(partition, common.group);
    teams.group.me = partition->index_of[rank];
    teams.group.root = common.turn % teams.group.size;
    teams.leaders.of_leaders = true;
    teams.leaders.size = partition->count;
    teams.leaders.me = common.group;
    teams.leaders.root = partition->group_of[root];
    teams.leads = teams.group.me == teams.group.root;
    return teams;
}

int team_rank(const struct team *team, int member)
{
    return team->of_leaders ? partition_member(team->partition, member, team->turn)
                            : partition_member(team->partition, team->group, member);
}

int team_position(const struct team *team, int member)
{
    return team->of_leaders ? team->partition->first[member]
                            : team->partition->first[team->group] + member;
}

enum shape team_shape(const struct team *team, enum task task, size_t bytes)
{
    if (team->of_leaders)
        return cost_among_sites(task, team->size, bytes,
                                (struct wan){site_map_round_trip_us(), team->partition->wan_rate});
    return cost_within_site(task, team->size, bytes);
}
