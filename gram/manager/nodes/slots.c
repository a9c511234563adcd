#include "gram/manager/nodes/slots.h"

#include "common/util/memory.h"
#include "gram/manager/nodes/world_layout.h"
#include "protocol/mpi_mode.h"

struct run_position {
    uint32_t first_slot, offset; /* `offset` is within the run's sub-job */
};

struct slots {
    struct site_job *job;
    const struct allocation *allocation;
    struct run_position *positions; /* by run */
    size_t socket_count;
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
    return slots;
}

size_t slots_socket_count(const struct slots *slots)
{
    return slots->socket_count;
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
    const struct site_job *job = slots->job;
    size_t index = find_world(slots->worlds, slots->world_count, world);

    if (index < slots->world_count)
        return slots->worlds[index];
    struct world_layout layout = world_describe(job->state, job->ranking, world);
    if (layout.mode != MPI_MODE_DIRECT)
        layout.site_mapping = world_map_site(job->state, job->ranking, world, job->site);
    return *ARRAY_APPEND(slots->worlds, slots->world_count) = layout;
}

json_t *slots_start_gateway(const struct slots *slots)
{
    const struct site_job *job = slots->job;
    struct gateway_start start = {};

    if (job->state->release)
        start.release = *job->state->release;
    for (size_t i = 0; i < slots->allocation->run_count; i++) {
        const struct rank_run *run = &slots->allocation->runs[i];
        const struct ranked_subjob *subjob = &job->ranking->subjobs[run->subjob];
        if (subjob->included)
            *ARRAY_APPEND(start.runs, start.run_count) = (struct gateway_run){
                slots->positions[i].first_slot, subjob->first_rank + slots->positions[i].offset,
                run->count, subjob->world.first, subjob->world.size};
    }
    json_t *message = MESSAGE_OF(gateway_start, &start);
    free(start.runs);
    return message;
}

json_t *slots_start_node(struct slots *slots, size_t node, const char *proxy, struct fences *fences)
{
    const struct event_release *release = slots->job->state->release;
    struct node_start start = {.proxy = proxy,
                               .carrier = release ? release->carrier : nullptr,
                               .stdin_rank = slots->job->plan->stdin_rank};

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
            fences_enrol(fences, subjob->world, false, node);
            if (start.worlds[world].mode != MPI_MODE_DIRECT)
                fences_enrol(fences, subjob->world, true, node);
        }
    }
    json_t *message = MESSAGE_OF(node_start, &start);
    free(start.runs);
    free(start.worlds);
    return message;
}

json_t *slots_decide_mode(struct slots *slots)
{
    for (size_t i = 0; i < slots->world_count; i++) {
        struct world_layout *world = &slots->worlds[i];
        if (world->mode != MPI_MODE_AUTO)
            continue;
        world->mode = mpi_mode_of_world(slots->job->state, slots->job->ranking,
                                        (struct world){world->first, world->size});
        if (world->mode != MPI_MODE_AUTO)
            return MESSAGE(node_mode, world->first, world->mode == MPI_MODE_CARRIED);
    }
    return nullptr;
}

void slots_destroy(struct slots *slots)
{
    if (!slots)
        return;
    for (size_t i = 0; i < slots->world_count; i++)
        CLEAR(world_layout, &slots->worlds[i]);
    free(slots->worlds);
    free(slots->positions);
    free(slots);
}
