/* A back end is a pair: an allocator (gram/backend/allocate/allocator.h), which gets a job's nodes,
 * and a launcher (gram/backend/launch/helper_launcher.h), which starts the node helper on each.
 * Here they are only named, so that a program which reads agent.conf links neither. */
#ifndef GRAM_BACKEND_BACKEND_H
#define GRAM_BACKEND_BACKEND_H

#include "rsl/job.h"

enum allocator_kind {
    ALLOCATOR_THIS_HOST,
    ALLOCATOR_NODE_LIST,
    ALLOCATOR_SLURM,
    ALLOCATOR_GRID_ENGINE,
    ALLOCATOR_PBS,
    ALLOCATOR_GIVEN
};
enum launcher_kind { LAUNCHER_DIRECT, LAUNCHER_SSH, LAUNCHER_HOLDER, LAUNCHER_BATCH_JOB };

struct backend {
    const char *name;
    enum allocator_kind allocator;
    enum launcher_kind launcher;
};

/* Returns nullptr for an unknown name, with `err` listing the known back ends. */
const struct backend *backend_find(const char *name, struct error *err);

/* The back end of the site "here", which agent.conf cannot name. What starts its helpers depends
 * on the nodes that the sub-jobs name. Returns nullptr with `err` set. */
const struct backend *backend_for_here(const struct subjob *subjobs, size_t count,
                                       struct error *err);

/* True if the only node is this host. Its helper then inherits its sockets and needs no network. */
bool backend_is_local(const struct backend *backend);

#endif
