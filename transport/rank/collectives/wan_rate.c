#include "transport/rank/collectives/wan_rate.h"

#include "transport/rank/collectives/pattern.h"
#include "transport/rank/rank_process.h"

void wan_rate_spread(const struct collective_call *call, struct pipeline *pipeline, int speaker,
                     size_t bytes)
{
    const struct site_map *topology = call->topology;
    struct data figure = data_bytes((char *)&pipeline->wan_rate, sizeof pipeline->wan_rate);

    if (bytes <= COST_SEGMENT_BYTES || topology->sites.count <= 2)
        return;
    struct teams teams = team_split(&topology->sites, topology->rank, speaker);
    struct segment *segment = pipeline_open_preface(pipeline);
    if (topology->rank == speaker)
        pipeline->wan_rate = process_layout()->wan_rate;
    if (teams.leads)
        pattern_spread(segment, &teams.leaders, SHAPE_DIRECT, figure);
    pattern_spread(segment, &teams.group, SHAPE_TREE, figure);
}
