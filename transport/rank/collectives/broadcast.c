/* Barrier, Bcast and Allgather(v). */
#include "transport/rank/collectives/operations.h"
#include "transport/rank/collectives/pattern.h"
#include "transport/rank/collectives/wan_rate.h"
#include "transport/rank/heap.h"

#include <sys/param.h>

/* Allgather sends a block of this size or more as a broadcast of its own, without copying it. */
enum { LARGE_BLOCK = 64 << 10 };

struct broadcast {
    struct stream stream;
    struct teams teams;
    bool is_root;
    enum shape among_sites, within_site;
    size_t step; /* the size of a segment */
};

/* `dominant`: whether the broadcast is most of the operation. Only then do other sites have time
 * to pass it on. */
static struct broadcast plan_broadcast(const struct site_map *topology, int root, struct data data,
                                       bool dominant)
{
    struct teams teams = team_split(&topology->sites, topology->rank, root);
    size_t size = data_size(data);
    enum shape shape = dominant ? team_shape(&teams.leaders, TASK_BROADCAST, size) : SHAPE_DIRECT;

    return (struct broadcast){
        .stream.data = data,
        .teams = teams,
        .is_root = topology->rank == root,
        .among_sites = shape,
        .within_site = team_shape(&teams.group, TASK_SPREAD, size),
        .step =
            shape == SHAPE_SLICED ? cost_slice_bytes(teams.leaders.size, size) : COST_SEGMENT_BYTES,
    };
}

static void broadcast_segment(struct broadcast *broadcast, struct segment *segment, size_t index)
{
    const size_t offset = index * broadcast->step;
    struct stream *stream = &broadcast->stream;
    struct data bytes = data_bytes(nullptr, MIN(data_size(stream->data) - offset, broadcast->step));
    bool dense = stream->data.element->dense;

    bytes.base = dense ? stream->data.base + offset : segment_scratch(segment, bytes).base;
    if (!dense && broadcast->is_root)
        stream_read(stream, bytes.base, data_size(bytes));
    if (broadcast->teams.leads && broadcast->among_sites == SHAPE_SLICED)
        pattern_spread_by_turns(segment, &broadcast->teams.leaders, index, bytes);
    else if (broadcast->teams.leads)
        pattern_spread(segment, &broadcast->teams.leaders, broadcast->among_sites, bytes);
    pattern_spread(segment, &broadcast->teams.group, broadcast->within_site, bytes);
    if (!dense && !broadcast->is_root) {
        segment_wait_turn(segment);
        segment_write(segment, stream, bytes);
    }
}

/* Run broadcasts side by side, with segments from `number` on, and finish the pipeline. */
static int run_broadcasts(struct pipeline *pipeline, size_t number, struct broadcast *broadcasts,
                          int count)
{
    bool more = true;

    for (size_t index = 0; more; index++) {
        more = false;
        for (int i = 0; i < count; i++) {
            if (index * broadcasts[i].step < data_size(broadcasts[i].stream.data)) {
                broadcast_segment(&broadcasts[i], pipeline_open(pipeline, number++), index);
                more = true;
            }
        }
    }
    int result = pipeline_finish(pipeline);
    for (int i = 0; i < count; i++)
        stream_close(&broadcasts[i].stream);
    return result;
}

static int run_bcast(const struct collective_call *call, struct pipeline *pipeline)
{
    struct broadcast broadcast =
        plan_broadcast(call->topology, call->root, blocks_whole(&call->receive), true);

    wan_rate_spread(call, pipeline, call->root, data_size(broadcast.stream.data));
    return run_broadcasts(pipeline, 0, &broadcast, 1);
}

/* Fill every rank's stage: collect within each site, exchange among sites, and spread. */
static void share_stage(struct contribution *contribution, const struct teams *teams)
{
    size_t size = data_size(contribution->stage), share = size / teams->leaders.size;

    /* The shape is chosen as if for no data, since a ring cannot shorten a gather. */
    pattern_collect(contribution, &teams->group, team_shape(&teams->group, TASK_REDUCE, 0));
    if (teams->leads)
        pattern_exchange(contribution, &teams->leaders,
                         team_shape(&teams->leaders, TASK_ALLGATHER, share));
    pattern_spread(contribution->segment, &teams->group,
                   team_shape(&teams->group, TASK_SPREAD, size), contribution->stage);
}

static int run_barrier(const struct collective_call *call, struct pipeline *pipeline)
{
    struct teams teams = team_split(&call->topology->sites, call->topology->rank, 0);
    struct contribution contribution = {
        .segment = pipeline_open(pipeline, 0),
        .held.data = data_bytes(nullptr, 0),
        .op = MPI_OP_NULL,
        .stage = data_bytes(nullptr, 0),
    };

    share_stage(&contribution, &teams);
    return pipeline_finish(pipeline);
}

/* Where each small block begins, by position, when they are laid end to end. Free the result. */
static size_t *lay_out_small_blocks(const struct collective_call *call)
{
    const struct site_map *topology = call->topology;
    size_t *offsets = heap_zeroed(topology->size + 1, sizeof *offsets);

    for (int position = 0; position < topology->size; position++) {
        size_t size = data_size(blocks_at(&call->receive, topology->sites.ranks[position]));
        offsets[position + 1] = offsets[position] + (size < LARGE_BLOCK ? size : 0);
    }
    return offsets;
}

/* Gather the small blocks at the positions from `low` up to but not including `high`. */
static void gather_segment(const struct collective_call *call, struct segment *segment,
                           const size_t *offsets, int low, int high)
{
    const struct site_map *topology = call->topology;
    struct teams teams = team_split(&topology->sites, topology->rank, 0);
    struct contribution contribution = {
        .segment = segment,
        .op = MPI_OP_NULL,
        .offsets = offsets,
        .stage = segment_scratch(segment, data_bytes(nullptr, offsets[high] - offsets[low])),
        .stage_start = offsets[low],
    };

    contribution.held =
        contribution_room(&contribution, &teams.group, teams.group.me, teams.group.me + 1);
    if (contribution.held.data.count)
        data_copy(contribution.held.data, blocks_at(&call->receive, topology->rank));
    share_stage(&contribution, &teams);
    for (int position = low; position < high; position++) {
        int rank = topology->sites.ranks[position];
        struct data bytes = data_bytes(contribution.stage.base + (offsets[position] - offsets[low]),
                                       offsets[position + 1] - offsets[position]);
        if (bytes.count && rank != topology->rank)
            segment_copy(segment, blocks_at(&call->receive, rank), bytes);
    }
}

/* Returns the number of segments that it took. */
static size_t gather_small_blocks(const struct collective_call *call, struct pipeline *pipeline)
{
    int size = call->topology->size;
    size_t *offsets = lay_out_small_blocks(call), number = 0;

    for (int low = 0, high = 0; offsets[low] < offsets[size]; low = high) {
        while (high < size && offsets[high + 1] - offsets[low] <= COST_SEGMENT_BYTES)
            high++;
        gather_segment(call, pipeline_open(pipeline, number++), offsets, low, high);
    }
    free(offsets);
    return number;
}

static int broadcast_large_blocks(const struct collective_call *call, struct pipeline *pipeline,
                                  size_t number)
{
    const struct site_map *topology = call->topology;
    size_t total = 0;
    int count = 0;

    for (int rank = 0; rank < topology->size; rank++) {
        size_t size = data_size(blocks_at(&call->receive, rank));
        total += size;
        if (size >= LARGE_BLOCK)
            count++;
    }
    struct broadcast *broadcasts = heap_zeroed(count, sizeof *broadcasts), *next = broadcasts;
    /* Sites take turns, so that all of them are sending. */
    for (int index = 0; index < topology->sites.largest; index++) {
        for (int site = 0; site < topology->sites.count; site++) {
            int rank = partition_member(&topology->sites, site, index);
            struct data block = blocks_at(&call->receive, rank);
            if (topology->sites.index_of[rank] == index && data_size(block) >= LARGE_BLOCK)
                *next++ = plan_broadcast(topology, rank, block, 2 * data_size(block) > total);
        }
    }
    int result = run_broadcasts(pipeline, number, broadcasts, count);
    free(broadcasts);
    return result;
}

static int run_allgather(const struct collective_call *call, struct pipeline *pipeline)
{
    if (!blocks_in_place(&call->send))
        pipeline_copy(pipeline, blocks_at(&call->receive, call->topology->rank),
                      blocks_whole(&call->send));
    return broadcast_large_blocks(call, pipeline, gather_small_blocks(call, pipeline));
}

const struct collective operation_barrier = {.run = run_barrier};
const struct collective operation_bcast = {.receive = USE_ONE, .rooted = true, .run = run_bcast};
const struct collective operation_allgather = {
    .send = USE_ONE, .receive = USE_EACH, .run = run_allgather};
