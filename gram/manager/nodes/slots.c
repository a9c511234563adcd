#include "gram/manager/nodes/slots.h"

#include "common/json.h"
#include "common/memory.h"
#include "common/wire.h"
#include "gram/manager/job_proxy.h"
#include "gram/manager/nodes/fences.h"
#include "gram/manager/nodes/world_layout.h"
#include "gram/manager/staging/site_subjobs.h"
#include "gram/manager/staging/staging.h"
#include "gram/node_protocol.h"
#include "transport/gateway.h"

#include <string.h>
#include <unistd.h>

struct run_position {
    uint32_t first_slot, offset; /* the latter within its sub-job */
};

struct slots {
    struct manager *manager;
    const struct allocation *allocation;
    struct run_position *positions; /* by run */
    int *sockets;                   /* by slot; -1 before it connects and once the gateway has it */
    size_t socket_count, connected;
    struct gateway *gateway;
    json_t *worlds; /* descriptions made so far */
};

struct slots *slots_create(struct manager *manager, const struct allocation *allocation)
{
    struct slots *slots = xcalloc(1, sizeof *slots);
    uint32_t *placed = xcalloc(allocation->subjob_count, sizeof *placed), count = 0;

    *slots = (struct slots){.manager = manager, .allocation = allocation, .worlds = json_array()};
    slots->positions = xcalloc(allocation->run_count, sizeof *slots->positions);
    for (size_t i = 0; i < allocation->run_count; i++) {
        const struct rank_run *run = &allocation->runs[i];
        slots->positions[i] = (struct run_position){count, placed[run->subjob]};
        placed[run->subjob] += run->count;
        count += run->count;
    }
    free(placed);
    slots->socket_count = manager->plan->site_count > 1 || manager->plan->route_tcp ? count : 0;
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
    if (slot >= slots->socket_count || slots->manager->ranking) {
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

static bool contains(const json_t *objects, const char *key, long value, size_t *index)
{
    for (*index = 0; *index < json_array_size(objects); ++*index)
        if (json_get_integer(json_array_get(objects, *index), key) == value)
            return true;
    return false;
}

json_t *slots_prepare_message(const struct slots *slots, size_t node)
{
    const struct manager *manager = slots->manager;
    const struct plan *plan = manager->plan;
    json_t *programs = json_array(), *runs = json_array();

    for (size_t i = 0, unused; i < slots->allocation->run_count; i++) {
        const struct rank_run *run = &slots->allocation->runs[i];
        if (run->node != node)
            continue;
        json_array_append_new(
            runs, json_pack("[iii]", (int)run->subjob, slots->positions[i].first_slot, run->count));
        if (!contains(programs, "subjob", (long)run->subjob, &unused))
            json_array_append_new(programs, site_subjobs_describe(manager->programs, run->subjob,
                                                                  slots->positions[i].offset == 0));
    }
    return json_pack("{ss sI sb ss so si sb sb sb so so so}", "type", NODE_PREPARE, "stamp",
                     (json_int_t)staging_stamp(manager->staging), "delegates",
                     !manager->start.login->by_ssh, "job_id", plan->id, "site",
                     json_text(manager->config->name), "site_index", manager->site, "routes",
                     slots->socket_count > 0, "route_tcp", plan->route_tcp, "native_collectives",
                     plan->native_collectives, "environment",
                     json_words(&manager->config->environment), "programs", programs, "runs", runs);
}

static json_t *describe_world(struct slots *slots, struct world world)
{
    size_t index;

    if (!contains(slots->worlds, "first", world.first, &index))
        json_array_append_new(
            slots->worlds, world_describe(slots->manager->state, slots->manager->ranking, world));
    return json_array_get(slots->worlds, index);
}

static void open_ports(struct slots *slots, size_t run, uint32_t first_rank, struct world world)
{
    struct manager *manager = slots->manager;

    if (!slots->socket_count)
        return;
    if (!slots->gateway)
        slots->gateway = gateway_create(manager->loop, manager->overlay, manager->site,
                                        (unsigned)manager->plan->site_count,
                                        manager->ranking->site_of, manager->ranking->rank_count);
    int *sockets = slots->sockets + slots->positions[run].first_slot;
    for (uint32_t i = 0; i < slots->allocation->runs[run].count; i++) {
        gateway_add_rank(slots->gateway, wire_open(manager->loop, sockets[i], NULL), first_rank + i,
                         world.first, world.size);
        sockets[i] = -1;
    }
}

json_t *slots_start_node(struct slots *slots, size_t node)
{
    struct manager *manager = slots->manager;
    json_t *starts = json_array(), *worlds = json_array();

    for (size_t i = 0, world; i < slots->allocation->run_count; i++) {
        const struct rank_run *run = &slots->allocation->runs[i];
        const struct ranked_subjob *subjob = &manager->ranking->subjobs[run->subjob];
        uint32_t first_rank = subjob->first_rank + slots->positions[i].offset;
        if (run->node != node)
            continue;
        if (!subjob->included) {
            json_array_append_new(starts, json_null());
            continue;
        }
        if (!contains(worlds, "first", subjob->world.first, &world)) {
            json_array_append(worlds, describe_world(slots, subjob->world));
            fences_enrol(manager->fences, subjob->world, node);
        }
        json_array_append_new(starts, json_pack("[ii]", first_rank, (int)world));
        open_ports(slots, i, first_rank, subjob->world);
    }
    return json_pack("{ss ss? si so so}", "type", NODE_START, "proxy",
                     job_proxy_text(manager->proxy), "stdin_rank", (int)manager->plan->stdin_rank,
                     "runs", starts, "worlds", worlds);
}

void slots_destroy(struct slots *slots)
{
    if (!slots)
        return;
    gateway_destroy(slots->gateway);
    for (size_t i = 0; i < slots->socket_count; i++)
        if (slots->sockets[i] >= 0)
            close(slots->sockets[i]);
    json_decref(slots->worlds);
    free(slots->sockets);
    free(slots->positions);
    free(slots);
}
