/* Reduce, Allreduce, Reduce_scatter, Scan and Exscan. All ranks give these the same count, so their
 * segments hold whole elements of the user's type, as the user's operation needs. */
#include "transport/rank/collectives/operations.h"
#include "transport/rank/collectives/pattern.h"
#include "transport/rank/collectives/wan_rate.h"

#include <sys/param.h>

struct reduction {
    const struct collective_call *call;
    const struct partition *partition;
    struct data input, output;
    MPI_Count step; /* elements in a segment */
    size_t bytes;   /* the size that is given to the cost model */
};

/* One segment's share of a reduction. */
struct slice {
    size_t number;
    struct contribution contribution;
    struct data output;
};

static struct reduction plan_reduction(const struct collective_call *call, bool keep_rank_order)
{
    const struct blocks *input = blocks_in_place(&call->send) ? &call->receive : &call->send;
    struct reduction reduction = {.call = call, .input = blocks_whole(input)};
    int commutes;

    mpi.Op_commutative(call->op, &commutes);
    reduction.partition =
        commutes && !keep_rank_order ? &call->topology->sites : &call->topology->runs;
    reduction.output = (struct data){(char *)call->receive.buffer, input->count, &input->element};
    reduction.step = MAX(COST_SEGMENT_BYTES / MAX(input->element.size, 1), 1);
    reduction.bytes = data_size(reduction.input);
    return reduction;
}

static struct slice open_slice(const struct reduction *reduction, struct pipeline *pipeline,
                               size_t number, MPI_Count first, MPI_Count count)
{
    return (struct slice){
        .number = number,
        .contribution.segment = pipeline_open(pipeline, number),
        .contribution.held.data = data_slice(reduction->input, first, count),
        .contribution.op = reduction->call->op,
        .output = data_slice(reduction->output, first, count),
    };
}

static int run_slices(struct reduction reduction, struct pipeline *pipeline,
                      void (*fill)(const struct reduction *, struct slice *))
{
    MPI_Count total = reduction.bytes ? reduction.input.count : 0;
    size_t number = 0;

    for (MPI_Count first = 0; first < total; first += reduction.step) {
        struct slice slice =
            open_slice(&reduction, pipeline, number++, first, MIN(reduction.step, total - first));
        fill(&reduction, &slice);
    }
    return pipeline_finish(pipeline);
}

static struct teams teams_for(const struct reduction *reduction, int root)
{
    return team_split(reduction->partition, reduction->call->topology->rank, root);
}

static void collect(const struct reduction *reduction, struct contribution *contribution,
                    const struct team *team)
{
    pattern_collect(contribution, team, team_shape(team, TASK_REDUCE, reduction->bytes));
}

static void spread(const struct reduction *reduction, struct segment *segment,
                   const struct team *team, struct data data)
{
    pattern_spread(segment, team, team_shape(team, TASK_SPREAD, reduction->bytes), data);
}

static void reduce_to(const struct reduction *reduction, struct contribution *contribution,
                      int root)
{
    struct teams teams = teams_for(reduction, root);

    collect(reduction, contribution, &teams.group);
    if (teams.leads)
        collect(reduction, contribution, &teams.leaders);
}

static void fill_reduce(const struct reduction *reduction, struct slice *slice)
{
    const struct collective_call *call = reduction->call;

    reduce_to(reduction, &slice->contribution, call->root);
    if (call->topology->rank == call->root)
        segment_copy(slice->contribution.segment, slice->output, slice->contribution.held.data);
}

static int run_reduce(const struct collective_call *call, struct pipeline *pipeline)
{
    return run_slices(plan_reduction(call, false), pipeline, fill_reduce);
}

/* Leave every leader holding the result. */
static void allreduce_among_sites(const struct reduction *reduction, struct slice *slice,
                                  struct team leaders)
{
    struct contribution *contribution = &slice->contribution;
    enum shape shape = team_shape(&leaders, TASK_ALLREDUCE, reduction->bytes);

    if (shape != SHAPE_SLICED) {
        pattern_exchange(contribution, &leaders, shape);
        return;
    }
    leaders.root = (int)(slice->number % (size_t)leaders.size);
    pattern_collect(contribution, &leaders, SHAPE_DIRECT);
    if (leaders.me != leaders.root)
        contribution->held.data = slice->output;
    pattern_spread(contribution->segment, &leaders, SHAPE_DIRECT, contribution->held.data);
}

static void fill_allreduce(const struct reduction *reduction, struct slice *slice)
{
    struct contribution *contribution = &slice->contribution;
    /* A site's ranks take turns to lead. */
    int leader = (int)(slice->number % (size_t)reduction->call->topology->size);
    struct teams teams = teams_for(reduction, leader);

    collect(reduction, contribution, &teams.group);
    if (teams.leads)
        allreduce_among_sites(reduction, slice, teams.leaders);
    else
        contribution->held.data = slice->output;
    spread(reduction, contribution->segment, &teams.group, contribution->held.data);
    if (contribution->held.data.base != slice->output.base)
        segment_copy(contribution->segment, slice->output, contribution->held.data);
}

static int run_allreduce(const struct collective_call *call, struct pipeline *pipeline)
{
    struct reduction reduction = plan_reduction(call, false);

    wan_rate_spread(call, pipeline, 0, reduction.bytes);
    return run_slices(reduction, pipeline, fill_allreduce);
}

/* The reduced parts of all ranks before this one. Rank 0 gets an empty part. */
static struct part find_prefix(const struct reduction *reduction, struct contribution contribution)
{
    struct teams teams = teams_for(reduction, 0);
    struct part near = pattern_prefix(&contribution, &teams.group, SHAPE_DOUBLING), far = {};

    if (teams.leads)
        far = pattern_prefix(&contribution, &teams.leaders,
                             team_shape(&teams.leaders, TASK_PREFIX, reduction->bytes));
    if (teams.leaders.me == 0)
        return near;
    if (!teams.leads)
        far = contribution_room(&contribution, &teams.leaders, 0, teams.leaders.me);
    spread(reduction, contribution.segment, &teams.group, far.data);
    return teams.leads ? far : contribution_merge(&contribution, far, near);
}

static void fill_scan(const struct reduction *reduction, struct slice *slice)
{
    struct contribution *contribution = &slice->contribution;
    struct part prefix = find_prefix(reduction, *contribution);

    if (contribution->held.data.base != slice->output.base)
        segment_copy(contribution->segment, slice->output, contribution->held.data);
    if (reduction->call->topology->rank > 0)
        contribution_merge(contribution, prefix, (struct part){slice->output, true});
}

static void fill_exscan(const struct reduction *reduction, struct slice *slice)
{
    struct part prefix = find_prefix(reduction, slice->contribution);

    if (reduction->call->topology->rank > 0)
        segment_copy(slice->contribution.segment, slice->output, prefix.data);
}

static int run_scan(const struct collective_call *call, struct pipeline *pipeline)
{
    return run_slices(plan_reduction(call, true), pipeline, fill_scan);
}

static int run_exscan(const struct collective_call *call, struct pipeline *pipeline)
{
    return run_slices(plan_reduction(call, true), pipeline, fill_exscan);
}

/* A place in the vector of Reduce_scatter. */
struct cursor {
    int owner;
    MPI_Count within; /* the index in the owner's block */
    MPI_Count index;  /* the index in the whole vector */
};

/* Move on by at most `limit` elements of one block, and then past any blocks that have ended. */
static MPI_Count cursor_advance(struct cursor *cursor, const struct collective_call *call,
                                MPI_Count limit)
{
    MPI_Count count = MIN(limit, blocks_count(&call->receive, cursor->owner) - cursor->within);

    cursor->within += count;
    cursor->index += count;
    while (cursor->owner < call->topology->size
           && cursor->within == blocks_count(&call->receive, cursor->owner)) {
        cursor->owner++;
        cursor->within = 0;
    }
    return count;
}

/* The length of the slice at `start`: it fits in one segment, and belongs to one site. */
static MPI_Count measure_slice(const struct reduction *reduction, struct cursor start)
{
    const struct site_map *topology = reduction->call->topology;
    const int *site_of = topology->sites.group_of;
    MPI_Count count = 0;

    for (struct cursor end = start; count < reduction->step && end.owner < topology->size
                                    && site_of[end.owner] == site_of[start.owner];)
        count += cursor_advance(&end, reduction->call, reduction->step - count);
    return count;
}

/* Hand a slice that its first owner holds to all its owners, and move the cursor past it. */
static void deal_slice(const struct reduction *reduction, struct contribution *contribution,
                       struct cursor *cursor)
{
    int me = reduction->call->topology->rank, root = cursor->owner;
    struct data own = {}, output = {};

    for (MPI_Count done = 0; done < contribution->held.data.count;) {
        struct cursor at = *cursor;
        MPI_Count count =
            cursor_advance(cursor, reduction->call, contribution->held.data.count - done);
        struct data piece = data_slice(contribution->held.data, done, count);
        done += count;
        if (at.owner == me) {
            own = me == root ? piece : segment_scratch(contribution->segment, piece);
            output = data_slice(reduction->output, at.within, count);
            if (me != root)
                segment_receive(contribution->segment, root, own);
        } else if (me == root) {
            segment_send(contribution->segment, at.owner, piece);
        }
    }
    if (own.count) {
        /* In place, the result overwrites the input of earlier segments. */
        segment_wait_turn(contribution->segment);
        segment_copy(contribution->segment, output, own);
    }
}

static int run_reduce_scatter(const struct collective_call *call, struct pipeline *pipeline)
{
    struct reduction reduction = plan_reduction(call, false);
    struct cursor cursor = {};

    /* The root changes as the slices go by, so shapes are judged by one site's share. */
    reduction.bytes = 0;
    for (int rank = 0; rank < call->topology->size; rank++)
        reduction.bytes += blocks_count(&call->receive, rank) * reduction.input.element->size;
    reduction.bytes /= call->topology->sites.count;
    cursor_advance(&cursor, call, 0);
    for (size_t number = 0; reduction.input.element->size && cursor.owner < call->topology->size;
         number++) {
        struct slice slice = open_slice(&reduction, pipeline, number, cursor.index,
                                        measure_slice(&reduction, cursor));
        reduce_to(&reduction, &slice.contribution, cursor.owner);
        deal_slice(&reduction, &slice.contribution, &cursor);
    }
    return pipeline_finish(pipeline);
}

const struct collective operation_reduce = {.send = USE_ONE,
                                            .receive = USE_ONE_AT_ROOT,
                                            .rooted = true,
                                            .reduces = true,
                                            .run = run_reduce};
const struct collective operation_allreduce = {
    .send = USE_ONE, .receive = USE_ONE, .reduces = true, .run = run_allreduce};
const struct collective operation_reduce_scatter = {
    .send = USE_SUM, .receive = USE_OWN, .reduces = true, .run = run_reduce_scatter};
const struct collective operation_scan = {
    .send = USE_ONE, .receive = USE_ONE, .reduces = true, .run = run_scan};
const struct collective operation_exscan = {
    .send = USE_ONE, .receive = USE_ONE, .reduces = true, .run = run_exscan};
