#include "gram/backend/backend.h"

#include "common/util/memory.h"

#include <strings.h>

static const struct backend backends[] = {
    {"fork", ALLOCATOR_THIS_HOST, LAUNCHER_DIRECT}, {"ssh", ALLOCATOR_NODE_LIST, LAUNCHER_SSH},
    {"slurm", ALLOCATOR_SLURM, LAUNCHER_HOLDER},    {"sge", ALLOCATOR_GRID_ENGINE, LAUNCHER_HOLDER},
    {"pbs", ALLOCATOR_PBS, LAUNCHER_HOLDER},
};

bool backend_is_local(const struct backend *backend)
{
    return backend->launcher == LAUNCHER_DIRECT;
}

const struct backend *backend_find(const char *name, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (strcasecmp(backends[i].name, name) == 0)
            return &backends[i];
    error_format(err, "\"%s\" is not a back end; choose one of:", name);
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        error_format(err, "%s %s", err->text, backends[i].name);
    return nullptr;
}
