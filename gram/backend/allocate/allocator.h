/* The half of a back end that gets a job's nodes, and gives them back.
 *
 * Its functions run in the job manager's event loop, and must not wait for anything. */
#ifndef GRAM_BACKEND_ALLOCATE_ALLOCATOR_H
#define GRAM_BACKEND_ALLOCATE_ALLOCATOR_H

#include "common/io/channel.h"
#include "gram/backend/allocation.h"

enum { ALLOCATION_LATER = 1 };

/* Only `place` is required. */
struct allocator {
    /* True if a scheduler is behind it, which takes scheduler arguments and controls memory and
     * GPUs. Otherwise the helpers control memory and GPUs. */
    bool has_scheduler;

    /* Choose nodes and put every rank on one, as placement_fill() does. Returns 0; -1 with `err`
     * set; or ALLOCATION_LATER, and then calls the `placed` or the `failed` handler. A dry run may
     * end with no nodes. */
    int (*place)(struct allocation *allocation, struct error *err);
    /* Take the request of a holder: see gram/holder_protocol.h. */
    void (*connect_holder)(struct allocation *allocation, size_t serial, struct channel *stream);
    /* After the `granted` handler: place the ranks on those nodes, as place() would. */
    void (*accept_grant)(struct allocation *allocation);
    /* Tell the holder to start the helpers. */
    void (*start_helpers)(struct allocation *allocation);
    /* Give back nodes that were not accepted, or leave the queue, and queue again for the
     * allocation's `begin`. */
    void (*requeue)(struct allocation *allocation);
    /* A rank or a node has failed: find out within seconds whether the scheduler is the cause, and
     * call the `explained` handler. With `thoroughly`, the helpers have been told to stop, so it
     * may wait for what the scheduler reports only after they exit. */
    void (*explain)(struct allocation *allocation, bool thoroughly);
    /* Find out how long the job may keep its nodes, and call the `time_left` handler. */
    void (*ask_time_left)(struct allocation *allocation);
    /* Give the nodes back, or leave the queue. Called once after place(), however the job ends.
     * The same must happen if the manager is killed. */
    void (*release)(struct allocation *allocation);
    /* Free the allocation's `allocator_state`, which is not nullptr. */
    void (*clear)(struct allocation *allocation);
};

extern const struct allocator this_host_allocator, node_list_allocator, queue_allocator,
    given_allocator;

#endif
