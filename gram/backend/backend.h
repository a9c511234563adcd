/* A back end does one thing: get nodes, and start the node helper on each.
 * To add one, write a file that defines a struct backend and name it in the table in backend.c. */
#ifndef GRAM_BACKEND_BACKEND_H
#define GRAM_BACKEND_BACKEND_H

#include "gram/backend/allocation.h"

struct backend {
    const char *name;
    /* The one node is this host, so its helper inherits its sockets and needs no network. */
    bool is_local;
    /* A variable that, on a node, starts with the head's address as the node sees it. */
    const char *head_variable;

    /* Whether the service's settings make sense. May be NULL. */
    int (*check)(const struct service *service, struct error *err);
    /* Choose nodes, with allocation_add_node(), and put every rank on one, with allocation_place().
     */
    int (*place)(struct allocation *allocation, struct error *err);
    /* Start the helpers, with allocation_run(). */
    int (*start)(struct allocation *allocation, struct error *err);
};

/* Returns NULL with `err` listing those that there are. */
const struct backend *backend_find(const char *name, struct error *err);

extern const struct backend fork_backend, ssh_backend;

#endif
