#include "gram/backend/backend.h"

#include "common/memory.h"

#include <strings.h>

extern const struct backend fork_backend, slurm_backend, ssh_backend;

static const struct backend *const backends[] = {
    &fork_backend,
    &ssh_backend,
    &slurm_backend,
};

const struct backend *backend_find(const char *name, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (strcasecmp(backends[i]->name, name) == 0)
            return backends[i];
    error_format(err, "\"%s\" is not a back end; choose one of:", name);
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        error_format(err, "%s %s", err->text, backends[i]->name);
    return NULL;
}
