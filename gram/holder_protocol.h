/* What a job's manager and its holder say to each other. The holder is the program of a batch job.
 * It tells the manager which nodes the scheduler granted, and starts the node helpers on them with
 * the scheduler's own launcher, which works only from inside the job.
 *
 * It reads a struct holder_config as JSON on stdin, connects as a helper does
 * (gram/node_protocol.h), and makes one request, POST /holder/SERIAL, whose frames are these
 * messages. Either side gives the nodes back by ending that stream. */
#ifndef GRAM_HOLDER_PROTOCOL_H
#define GRAM_HOLDER_PROTOCOL_H

#include "gram/node_protocol.h"

/* The option that makes the node helper's program a holder. */
#define HOLDER_OPTION "--hold"

struct holder_config {
    struct node_config node;
    struct strv heads; /* addresses at which the head may be */
    size_t serial;     /* counts the times that the job was queued */
};

/* From the holder. */

struct granted_node {
    const char *name;
    long slots;
};

/* Its first message. A helper's number is its node's position here. */
struct holder_grant {
    struct granted_node *nodes;
    size_t node_count;
};

/* More of what the scheduler's launcher has printed. */
struct holder_text {
    const char *text;
};

/* The launcher's command for this node, or for ALLOCATION_ALL_NODES, has failed. */
struct holder_failure {
    long node;
    const char *why;
};

/* From the manager: every second, and at once when the helpers are to start. */
struct holder_beat {
    bool start;
};

extern const struct schema holder_config_schema, holder_grant_schema, holder_text_schema,
    holder_failure_schema, holder_beat_schema;

#endif
