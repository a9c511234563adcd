/* What the parts of a node helper share. Each part keeps the rest of its state to itself. */
#ifndef GRAM_NODE_NODE_H
#define GRAM_NODE_NODE_H

#include "common/io/http.h"
#include "gram/node_protocol.h"

struct node {
    const struct node_config *config;
    long index;
    pid_t starter; /* the process that started gridrun-node */
    /* This helper's own folder, removed at the end. It is in the job's run folder if this node can
     * see that. */
    const char *folder;
    bool sees_spool;
    const struct node_prepare *orders; /* the prepare message; nullptr until it comes */

    struct event_base *loop;
    struct http *manager;
    struct channel *control, *output;
    struct files *files; /* nullptr until `orders` is set */
    struct task *advancer;
};

/* Send the manager a message. Takes the reference. */
void node_tell(struct node *node, json_t *message);

/* The program of this sub-job, or nullptr if that was refused. The node's `orders` must be set. */
const struct node_program *node_find_program(const struct node *node, size_t subjob);

/* Fail the whole job. */
void node_fail(struct node *node, enum failure_reason reason, int code, const char *format, ...)
    PRINTF_LIKE(4);

/* Something has changed, so the helper may be able to take its next step. */
void node_wake(struct node *node);

#endif
