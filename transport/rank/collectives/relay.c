#include "transport/rank/collectives/relay.h"

#include "transport/rank/collectives/cost.h"
#include "transport/rank/heap.h"

#include <string.h>

enum { NOBODY = -1 };

/* A bundle is a series of these, each followed by its packed block. */
struct label {
    int source, destination, size;
};

struct bundle {
    bool travels; /* it is sent, even if empty, since its receiver cannot know that */
    int blocks;   /* incoming: the most that it can hold */
    char *bytes;
    size_t size, capacity;
};

/* The bundles of one leg, by peer. */
struct leg {
    struct bundle *out, *in;
};

struct relay {
    const struct flow *flow;
    struct pipeline *pipeline;
    struct leg first, second;
    struct segment *first_leg;
};

static bool is_end(int end, int rank)
{
    return end == RELAY_ALL || end == rank;
}

static struct data block_for(const struct blocks *blocks, int far_end, int peer)
{
    if (!blocks || !is_end(far_end, peer))
        return data_bytes(nullptr, 0);
    return far_end == RELAY_ALL ? blocks_at(blocks, peer) : blocks_whole(blocks);
}

struct data flow_outgoing(const struct flow *flow, int peer)
{
    return block_for(flow->send, flow->destination, peer);
}

struct data flow_incoming(const struct flow *flow, int peer)
{
    return block_for(flow->receive, flow->source, peer);
}

/* The relay between two ranks, or NOBODY if no block goes that way or it stays within a site. */
static int relay_between(const struct flow *flow, int source, int destination)
{
    const struct partition *sites = &flow->topology->sites;
    int from = sites->group_of[source], to = sites->group_of[destination];

    if (from == to || !is_end(flow->source, source) || !is_end(flow->destination, destination))
        return NOBODY;
    if (flow->destination != RELAY_ALL)
        return partition_member(sites, from, 0);
    return partition_member(sites, to, sites->first[from] + sites->index_of[source]);
}

bool relay_pays(const struct flow *flow)
{
    const struct partition *sites = &flow->topology->sites;
    int root = flow->source == RELAY_ALL ? flow->destination : flow->source;
    int own =
        root == RELAY_ALL ? sites->largest : partition_group_size(sites, sites->group_of[root]);
    int64_t saved_each = flow->topology->size - own - (sites->count - 1);

    return cost_favours_relay(root == RELAY_ALL ? own * saved_each : saved_each);
}

bool relay_carries(const struct flow *flow, int peer)
{
    return relay_between(flow, flow->topology->rank, peer) != NOBODY
           && data_size(flow_outgoing(flow, peer)) <= RELAY_BLOCK_MAX;
}

/* Returns the room for the block. */
static struct data bundle_add(struct bundle *bundle, struct label label)
{
    size_t start = bundle->size;

    bundle->size += sizeof label + label.size;
    if (bundle->size > bundle->capacity) {
        bundle->capacity = 2 * bundle->size;
        bundle->bytes = heap_resize(bundle->bytes, bundle->capacity);
    }
    memcpy(bundle->bytes + start, &label, sizeof label);
    return data_bytes(bundle->bytes + start + sizeof label, label.size);
}

/* Read the block at `*offset` and move past it. Returns false at the end. */
static bool bundle_next(const struct bundle *bundle, size_t *offset, struct label *label,
                        struct data *block)
{
    if (*offset >= bundle->size)
        return false;
    memcpy(label, bundle->bytes + *offset, sizeof *label);
    *block = data_bytes(bundle->bytes + *offset + sizeof *label, label->size);
    *offset += sizeof *label + label->size;
    return true;
}

static struct leg leg_create(int size)
{
    return (struct leg){heap_zeroed(size, sizeof(struct bundle)),
                        heap_zeroed(size, sizeof(struct bundle))};
}

static void leg_destroy(struct leg *leg, int size)
{
    for (int peer = 0; peer < size; peer++) {
        free(leg->out[peer].bytes);
        free(leg->in[peer].bytes);
    }
    free(leg->out);
    free(leg->in);
}

static void leg_start(struct leg *leg, struct segment *segment, int size)
{
    for (int peer = 0; peer < size; peer++) {
        struct bundle *in = &leg->in[peer];
        if (in->blocks) {
            in->capacity = in->blocks * (sizeof(struct label) + RELAY_BLOCK_MAX);
            in->bytes = heap_resize(nullptr, in->capacity);
            segment_receive_up_to(segment, peer, data_bytes(in->bytes, in->capacity), &in->size);
        }
    }
    for (int peer = 0; peer < size; peer++) {
        struct bundle *out = &leg->out[peer];
        if (out->travels)
            segment_send(segment, peer, data_bytes(out->bytes, out->size));
    }
}

/* Work out whose blocks stop at this rank, and for whom they are. All the sources of a relay have
 * the same destinations through it. */
static void plan_stop(struct relay *relay)
{
    const struct flow *flow = relay->flow;
    int me = flow->topology->rank, size = flow->topology->size, destinations = 0;
    int any_destination = flow->destination == RELAY_ALL ? me : flow->destination;

    for (int source = 0; source < size; source++) {
        if (relay_between(flow, source, any_destination) != me)
            continue;
        for (int peer = destinations ? size : 0; peer < size; peer++) {
            relay->second.out[peer].travels = relay_between(flow, source, peer) == me;
            destinations += relay->second.out[peer].travels;
        }
        relay->first.in[source].blocks = destinations;
    }
}

static void plan_ends(struct relay *relay)
{
    const struct flow *flow = relay->flow;
    int me = flow->topology->rank;

    for (int peer = 0; peer < flow->topology->size; peer++) {
        int outward = relay_between(flow, me, peer), inward = relay_between(flow, peer, me);
        struct data block = flow_outgoing(flow, peer);
        if (inward != NOBODY)
            relay->second.in[inward].blocks++;
        if (outward != NOBODY)
            relay->first.out[outward].travels = true;
        if (relay_carries(flow, peer) && data_size(block)) {
            struct label label = {me, peer, (int)data_size(block)};
            data_copy(bundle_add(&relay->first.out[outward], label), block);
        }
    }
}

struct relay *relay_start(const struct flow *flow, struct pipeline *pipeline)
{
    int size = flow->topology->size;
    struct relay *relay = heap_zeroed(1, sizeof *relay);

    *relay = (struct relay){flow, pipeline, leg_create(size), leg_create(size), nullptr};
    plan_stop(relay);
    plan_ends(relay);
    relay->first_leg = pipeline_open(pipeline, RELAY_FIRST_LEG);
    leg_start(&relay->first, relay->first_leg, size);
    return relay;
}

static void sort_bundle(struct relay *relay, const struct bundle *bundle)
{
    struct label label;
    struct data block;

    for (size_t offset = 0; bundle_next(bundle, &offset, &label, &block);)
        data_copy(bundle_add(&relay->second.out[label.destination], label), block);
}

static void unpack_bundle(struct relay *relay, const struct bundle *bundle, bool *arrived)
{
    struct label label;
    struct data block;

    for (size_t offset = 0; bundle_next(bundle, &offset, &label, &block);) {
        pipeline_copy(relay->pipeline, flow_incoming(relay->flow, label.source), block);
        arrived[label.source] = true;
    }
}

void relay_finish(struct relay *relay, bool *arrived)
{
    int size = relay->flow->topology->size;

    pipeline_await(relay->pipeline, relay->first_leg);
    for (int peer = 0; peer < size; peer++)
        sort_bundle(relay, &relay->first.in[peer]);
    struct segment *second_leg = pipeline_open(relay->pipeline, RELAY_SECOND_LEG);
    leg_start(&relay->second, second_leg, size);
    pipeline_await(relay->pipeline, second_leg);
    for (int peer = 0; peer < size; peer++)
        unpack_bundle(relay, &relay->second.in[peer], arrived);
    leg_destroy(&relay->first, size);
    leg_destroy(&relay->second, size);
    free(relay);
}
