/* Every rank runs on the agent's own host. */
#include "gram/backend/backend.h"

static int place(struct allocation *allocation, struct error *err)
{
    size_t node = allocation_add_node(allocation, "");

    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct subjob *subjob = &allocation->subjobs[i];
        if (subjob->resources.node_count > 1)
            return error_set(err,
                             "the job asks for %ld nodes, and this service runs everything on "
                             "one; drop hostCount, or use another service",
                             subjob->resources.node_count);
        if (subjob->count)
            allocation_place(allocation, i, node, (uint32_t)subjob->count);
    }
    return 0;
}

static int start(struct allocation *allocation, struct error *err)
{
    return allocation_run(allocation, 0, (char *[]){(char *)allocation->helper, NULL}, NULL, err);
}

const struct backend fork_backend = {
    .name = "fork", .is_local = true, .place = place, .start = start};
