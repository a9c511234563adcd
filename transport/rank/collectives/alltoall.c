/* Gather(v), Scatter(v) and Alltoall(v). Each block crosses the WAN once if it goes straight to its
 * destination, which takes no copy. Only many small blocks do better in bundles. */
#include "transport/rank/collectives/cost.h"
#include "transport/rank/collectives/operations.h"
#include "transport/rank/collectives/relay.h"
#include "transport/rank/heap.h"

#include <sys/param.h>

enum { DIRECT = 0 }; /* the segment number for blocks that are not relayed */

/* Each rank starts with a different peer. */
static void send_directly(const struct flow *flow, bool relayed, struct segment *segment)
{
    const struct site_map *topology = flow->topology;

    for (int distance = 1; distance < topology->size; distance++) {
        int peer = (topology->rank + distance) % topology->size;
        if (data_size(flow_outgoing(flow, peer)) && !(relayed && relay_carries(flow, peer)))
            segment_send(segment, peer, flow_outgoing(flow, peer));
    }
}

/* A buffer larger than its block is wrong by the standard, but MPICH takes it. */
static void receive_directly(const struct flow *flow, const bool *arrived, struct segment *segment)
{
    for (int peer = 0; peer < flow->topology->size; peer++) {
        struct data block = flow_incoming(flow, peer);
        if (peer != flow->topology->rank && data_size(block) && !arrived[peer])
            segment_receive_up_to(segment, peer, block, nullptr);
    }
}

/* `varies`: whether other ranks' blocks can differ in size from `sample`, one of this rank's. */
static bool wants_relay(const struct flow *flow, bool varies, struct data sample)
{
    return (varies || (data_size(sample) && data_size(sample) <= RELAY_BLOCK_MAX))
           && relay_pays(flow);
}

static int run_flow(const struct flow *flow, struct pipeline *pipeline, bool relayed)
{
    int me = flow->topology->rank;
    bool *arrived = heap_zeroed(flow->topology->size, sizeof *arrived);

    if (relayed) {
        struct relay *relay = relay_start(flow, pipeline);
        send_directly(flow, true, pipeline_open(pipeline, DIRECT));
        relay_finish(relay, arrived);
    }
    struct segment *segment = pipeline_open(pipeline, DIRECT);
    receive_directly(flow, arrived, segment);
    if (!relayed)
        send_directly(flow, false, segment);
    pipeline_start(pipeline);
    if (flow->send && flow->receive)
        pipeline_copy(pipeline, flow_incoming(flow, me), flow_outgoing(flow, me));
    free(arrived);
    return pipeline_finish(pipeline);
}

/* A block of a gather or scatter whose size this rank knows. */
static struct data sample_block(const struct blocks *one, const struct blocks *each)
{
    return each ? blocks_at(each, 0) : one ? blocks_whole(one) : data_bytes(nullptr, 0);
}

static const struct blocks *unless_in_place(const struct blocks *blocks)
{
    return blocks_in_place(blocks) ? nullptr : blocks;
}

static int run_gather(const struct collective_call *call, struct pipeline *pipeline)
{
    struct flow flow = {call->topology, RELAY_ALL, call->root, unless_in_place(&call->send),
                        call->topology->rank == call->root ? &call->receive : nullptr};

    return run_flow(
        &flow, pipeline,
        wants_relay(&flow, call->receive.varies, sample_block(flow.send, flow.receive)));
}

static int run_scatter(const struct collective_call *call, struct pipeline *pipeline)
{
    struct flow flow = {call->topology, call->root, RELAY_ALL,
                        call->topology->rank == call->root ? &call->send : nullptr,
                        unless_in_place(&call->receive)};

    return run_flow(&flow, pipeline,
                    wants_relay(&flow, call->send.varies, sample_block(flow.receive, flow.send)));
}

/* Swap a block with `peer`, a segment at a time. `writer` must outlast the segments. */
static void swap_block(struct pipeline *pipeline, int peer, struct stream *writer)
{
    struct stream reader = {.data = writer->data};
    size_t size = data_size(reader.data);

    while (reader.position < size) {
        struct segment *segment = pipeline_open(pipeline, DIRECT);
        struct data like = data_bytes(nullptr, MIN(size - reader.position, COST_SEGMENT_BYTES));
        struct data out = segment_scratch(segment, like), in = segment_scratch(segment, like);
        stream_read(&reader, out.base, data_size(out));
        segment_receive(segment, peer, in);
        segment_send(segment, peer, out);
        segment_wait_turn(segment);
        segment_write(segment, writer, in);
    }
}

static int run_flow_in_place(const struct flow *flow, struct pipeline *pipeline, bool relayed)
{
    int size = flow->topology->size, me = flow->topology->rank;
    bool *arrived = heap_zeroed(size, sizeof *arrived);
    struct stream *writers = heap_zeroed(size, sizeof *writers);

    if (relayed)
        relay_finish(relay_start(flow, pipeline), arrived);
    /* Two ranks meet in the round that is the sum of their numbers, so they cannot deadlock. */
    for (int round = 0; round < size; round++) {
        int peer = (round - me + size) % size;
        writers[peer].data = flow_incoming(flow, peer);
        if (peer != me && !arrived[peer])
            swap_block(pipeline, peer, &writers[peer]);
    }
    int result = pipeline_finish(pipeline);
    for (int peer = 0; peer < size; peer++)
        stream_close(&writers[peer]);
    free(writers);
    free(arrived);
    return result;
}

static int run_alltoall(const struct collective_call *call, struct pipeline *pipeline)
{
    bool in_place = blocks_in_place(&call->send);
    struct flow flow = {call->topology, RELAY_ALL, RELAY_ALL,
                        in_place ? &call->receive : &call->send, &call->receive};
    bool relayed = wants_relay(&flow, call->receive.varies, blocks_at(flow.send, 0));

    return in_place ? run_flow_in_place(&flow, pipeline, relayed)
                    : run_flow(&flow, pipeline, relayed);
}

const struct collective operation_gather = {
    .send = USE_ONE, .receive = USE_EACH_AT_ROOT, .rooted = true, .run = run_gather};
const struct collective operation_scatter = {
    .send = USE_EACH_AT_ROOT, .receive = USE_ONE, .rooted = true, .run = run_scatter};
const struct collective operation_alltoall = {
    .send = USE_EACH, .receive = USE_EACH, .run = run_alltoall};
