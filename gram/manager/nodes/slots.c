#include "gram/manager/nodes/slots.h"

#include "common/io/socket_channel.h"
#include "common/util/memory.h"
#include "gram/manager/nodes/world_layout.h"
#include "transport/gateway/gateway.h"

#include <string.h>
#include <unistd.h>

struct run_position {
    uint32_t first_slot, offset; /* `offset` is within the run's sub-job */
};

struct slots {
    struct site_job *job;
    const struct allocation *allocation;
    struct run_position *positions; /* by run */
    int *sockets;                   /* by slot; -1 before it connects and once the gateway has it */
    size_t socket_count, connected;
    struct gateway *gateway;
    struct world_layout *worlds; /* those described so far */
    size_t world_count;
};

struct slots *slots_create(struct site_job *job, const struct allocation *allocation)
{
    struct slots *slots = xcalloc(1, sizeof *slots);
    uint32_t *placed = xcalloc(allocation->subjob_count, sizeof *placed), count = 0;

    *slots = (struct slots){.job = job, .allocation = allocation};
    slots->positions = xcalloc(allocation->run_count, sizeof *slots->positions);
    for (size_t i = 0; i < allocation->run_count; i++) {
        const struct rank_run *run = &allocation->runs[i];
        slots->positions[i] = (struct run_position){count, placed[run->subjob]};
        placed[run->subjob] += run->count;
        count += run->count;
    }
    free(placed);
    slots->socket_count = job->plan->site_count > 1 || job->plan->route_tcp ? count : 0;
    slots->sockets = xcalloc(slots->socket_count, sizeof(int));
    memset(slots->sockets, -1, slots->socket_count * sizeof(int));
    return slots;
}

size_t slots_socket_count(const struct slots *slots)
{
    return slots->socket_count;
}

void slots_connect(struct slots *slots, size_t slot, int socket)
{
    if (slot >= slots->socket_count || slots->job->ranking) {
        close(socket);
        return;
    }
    if (slots->sockets[slot] >= 0)
        close(slots->sockets[slot]);
    else
        slots->connected++;
    slots->sockets[slot] = socket;
}

bool slots_are_connected(const struct slots *slots)
{
    return slots->connected == slots->socket_count;
}

void slots_list_runs(const struct slots *slots, size_t node, struct node_prepare *message)
{
    for (size_t i = 0; i < slots->allocation->run_count; i++) {
        const struct rank_run *run = &slots->allocation->runs[i];
        if (run->node == node)
            *ARRAY_APPEND(message->runs, message->run_count) =
                (struct slot_run){run->subjob, slots->positions[i].first_slot, run->count};
    }
}

bool slots_has_first_rank(const struct slots *slots, size_t node, size_t subjob)
{
    const struct rank_run *run = slots->allocation->runs;

    while (run->subjob != subjob)
        run++;
    return run->node == node;
}

/* Returns the index of `world` in `worlds`, or `count` if it is not there. */
static size_t find_world(const struct world_layout *worlds, size_t count, struct world world)
{
    size_t index = 0;

    while (index < count && worlds[index].first != world.first)
        index++;
    return index;
}

static struct world_layout describe_world(struct slots *slots, struct world world)
{
    size_t index = find_world(slots->worlds, slots->world_count, world);

    if (index == slots->world_count)
        *ARRAY_APPEND(slots->worlds, slots->world_count) =
            world_describe(slots->job->state, slots->job->ranking, world);
    return slots->worlds[index];
}

static void open_ports(struct slots *slots, struct overlay *overlay, size_t run,
                       uint32_t first_rank, struct world world)
{
    struct site_job *job = slots->job;

    if (!slots->socket_count)
        return;
    if (!slots->gateway)
        slots->gateway =
            gateway_create(job->loop, overlay, job->site, (unsigned)job->plan->site_count,
                           job->ranking->site_of, job->ranking->rank_count);
    int *sockets = slots->sockets + slots->positions[run].first_slot;
    for (uint32_t i = 0; i < slots->allocation->runs[run].count; i++) {
        gateway_add_rank(slots->gateway, socket_channel_open(job->loop, sockets[i], NULL),
                         first_rank + i, world.first, world.size);
        sockets[i] = -1;
    }
}

json_t *slots_start_node(struct slots *slots, size_t node, const char *proxy,
                         struct overlay *overlay, struct fences *fences)
{
    struct node_start start = {.proxy = proxy, .stdin_rank = slots->job->plan->stdin_rank};

    for (size_t i = 0; i < slots->allocation->run_count; i++) {
        const struct rank_run *run = &slots->allocation->runs[i];
        const struct ranked_subjob *subjob = &slots->job->ranking->subjobs[run->subjob];
        uint32_t first_rank = subjob->first_rank + slots->positions[i].offset;
        if (run->node != node)
            continue;
        size_t world = find_world(start.worlds, start.world_count, subjob->world);
        *ARRAY_APPEND(start.runs, start.run_count) =
            (struct run_start){subjob->included, first_rank, world};
        if (!subjob->included)
            continue;
        if (world == start.world_count) {
            *ARRAY_APPEND(start.worlds, start.world_count) = describe_world(slots, subjob->world);
            fences_enrol(fences, subjob->world, node);
        }
        open_ports(slots, overlay, i, first_rank, subjob->world);
    }
    json_t *message = MESSAGE_OF(node_start, &start);
    free(start.runs);
    free(start.worlds);
    return message;
}

void slots_destroy(struct slots *slots)
{
    if (!slots)
        return;
    gateway_destroy(slots->gateway);
    for (size_t i = 0; i < slots->socket_count; i++)
        if (slots->sockets[i] >= 0)
            close(slots->sockets[i]);
    for (size_t i = 0; i < slots->world_count; i++)
        CLEAR(world_layout, &slots->worlds[i]);
    free(slots->worlds);
    free(slots->sockets);
    free(slots->positions);
    free(slots);
}
