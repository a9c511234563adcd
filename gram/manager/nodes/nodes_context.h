/* What the two files behind nodes.h share. */
#ifndef GRAM_MANAGER_NODES_NODES_CONTEXT_H
#define GRAM_MANAGER_NODES_NODES_CONTEXT_H

#include "gram/backend/allocation.h"
#include "gram/backend/backend.h"
#include "gram/manager/nodes/nodes.h"

struct node_link {
    struct nodes *nodes;
    size_t index;
    struct channel *control, *output;
    bool connected, ready, is_empty, output_ended, finished;
    unsigned silence;
};

struct nodes {
    struct manager *manager;
    struct allocation allocation;
    struct slots *slots;
    struct node_link *list;
    size_t count, ready_count, finished_count;
    bool may_prepare, stopping, output_has_gap;
    int stop_signal;
    double grace;
    struct evbuffer *records;
    struct node_link *vanished; /* the first whose connection broke */
    struct task *reaper, *explainer, *enforcer;
};

const char *helper_name(const struct node_link *node);

/* Takes the reference. */
void helper_tell(struct node_link *node, json_t *message);

/* Both end the node's part in the job, and may be repeated. The second also ends its helper. */
void helper_finish(struct node_link *node);
void helper_abandon(struct node_link *node);

/* A helper gives its ranks this long to end, so the others do too. */
void nodes_extend_grace(struct nodes *nodes, double seconds);

#endif
