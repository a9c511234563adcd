/* A back end is a pair: an allocator (gram/backend/allocate/allocator.h), which gets a job's nodes,
 * and a launcher (gram/backend/launch/helper_launcher.h), which starts the node helper on each.
 * Here they are only named, so that a program which reads agent.conf links neither. */
#ifndef GRAM_BACKEND_BACKEND_H
#define GRAM_BACKEND_BACKEND_H

#include "common/util/error.h"

enum allocator_kind { ALLOCATOR_THIS_HOST, ALLOCATOR_NODE_LIST, ALLOCATOR_SLURM };
enum launcher_kind { LAUNCHER_DIRECT, LAUNCHER_SSH, LAUNCHER_SRUN };

struct backend {
    const char *name;
    enum allocator_kind allocator;
    enum launcher_kind launcher;
};

/* Returns nullptr for an unknown name, with `err` listing the known back ends. */
const struct backend *backend_find(const char *name, struct error *err);

/* True if the only node is this host. Its helper then inherits its sockets and needs no network. */
bool backend_is_local(const struct backend *backend);

#endif
