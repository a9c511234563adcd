/* A back end does one thing: get nodes, and start the node helper on each.
 * To add one, write a file that defines a struct backend and name it in the table in backend.c.
 *
 * Its functions run in the job manager's event loop, and must not wait for anything. */
#ifndef GRAM_BACKEND_BACKEND_H
#define GRAM_BACKEND_BACKEND_H

#include "gram/backend/allocation.h"

enum { ALLOCATION_LATER = 1 };

/* Only `name`, `place` and `start` are required. */
struct backend {
    const char *name;
    /* The one node is this host, so its helper inherits its sockets and needs no network. */
    bool is_local;
    /* It takes scheduler arguments, and sees to memory and GPUs. Otherwise the helpers do that. */
    bool has_scheduler;
    /* A variable that, on a node, starts with the head's address as the node sees it. */
    const char *head_variable;
    /* One that holds the node's number, where one command starts every helper. */
    const char *node_variable;

    /* Whether the service's settings make sense. */
    int (*check)(const struct service *service, struct error *err);
    /* Choose nodes and put every rank on one, as placement_fill() does. Returns 0; -1 with `err`
     * set; or ALLOCATION_LATER, and then calls the `placed` or the `failed` handler. A dry run may
     * end with no nodes. */
    int (*place)(struct allocation *allocation, struct error *err);
    /* Start the helpers, most simply with allocation_run(). */
    int (*start)(struct allocation *allocation, struct error *err);
    /* A rank or a node has failed: find out within seconds whether the scheduler is the cause, and
     * call the `explained` handler. With `thoroughly`, the helpers have been told to stop, so what
     * a scheduler says only once they have can be waited for. */
    void (*explain)(struct allocation *allocation, bool thoroughly);
    /* Give the nodes back, or leave the queue. Called once after place(), however the job ends.
     * The same must happen if the manager is killed. */
    void (*release)(struct allocation *allocation);
    /* Free the allocation's `state`, if that is not NULL. */
    void (*clear)(struct allocation *allocation);
};

/* Returns NULL with `err` listing those that there are. */
const struct backend *backend_find(const char *name, struct error *err);

#endif
