#include "common/util/memory.h"
#include "gram/backend/backend.h"
#include "rsl/batch_job.h"
#include "rsl/contact.h"

#include <string.h>

static bool holds_all(const struct batch_job *batch, const struct strv *placement)
{
    bool holds = true;

    for (size_t i = 0; holds && i < placement->count; i++) {
        char *node = xstrndup(placement->items[i], strcspn(placement->items[i], ":"));
        const char *known = batch_job_node(batch, node);
        holds = known && strcmp(known, node) == 0;
        free(node);
    }
    return holds;
}

const struct backend *backend_for_here(const struct subjob *subjobs, size_t count,
                                       struct error *err)
{
    static const struct backend this_host = {CONTACT_HERE, ALLOCATOR_GIVEN, LAUNCHER_DIRECT},
                                by_ssh = {CONTACT_HERE, ALLOCATOR_GIVEN, LAUNCHER_SSH},
                                by_scheduler = {CONTACT_HERE, ALLOCATOR_GIVEN, LAUNCHER_BATCH_JOB};
    bool names_nodes = false, is_inside = true;
    struct batch_job batch;

    for (size_t i = 0; i < count; i++)
        names_nodes |= subjobs[i].resources.placement.count > 0;
    if (!names_nodes)
        return &this_host;
    int result = batch_job_find(&batch, err);
    for (size_t i = 0; i < count; i++)
        is_inside = is_inside && holds_all(&batch, &subjobs[i].resources.placement);
    batch_job_clear(&batch);
    return result < 0 ? nullptr : is_inside ? &by_scheduler : &by_ssh;
}
