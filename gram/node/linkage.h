/* Whether a program finds its shared libraries on this node, and which MPI is among them. If the
 * job stages libraries, those that the node lacks are fetched. */
#ifndef GRAM_NODE_LINKAGE_H
#define GRAM_NODE_LINKAGE_H

#include "gass/transfer/file_stream.h"
#include "gram/node/program.h"

/* `code` is 0, or gridrun's exit status for the fault, which `why` then names. */
typedef void linkage_handler(void *context, int code, const char *why);

/* Calls `handler` once, perhaps before it returns. May add to the line's environment. */
struct linkage *linkage_check(struct node *node, struct command_line *line, bool may_stage,
                              linkage_handler *handler, void *context);

/* Add the program's MPI to `ready`, if the manager wants to know. `ready` borrows its name. */
void linkage_report(const struct linkage *linkage, struct node_ready *ready);

/* Fetch the library `name` of a sub-job's program from the submit host, into `path`. */
struct receiver *linkage_fetch(struct node *node, size_t subjob, const char *name, const char *path,
                               void (*done)(void *context, enum delivery outcome, const char *why),
                               void *context);

/* Accepts nullptr. */
void linkage_destroy(struct linkage *linkage);

#endif
