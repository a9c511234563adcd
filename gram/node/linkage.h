/* Whether a program finds its shared libraries on this node, and which MPI is among them. If the
 * job stages libraries, those that the node lacks are fetched. */
#ifndef GRAM_NODE_LINKAGE_H
#define GRAM_NODE_LINKAGE_H

#include "gram/node/program.h"

/* `code` is 0, or gridrun's exit status for the fault, which `why` then names. */
typedef void linkage_handler(void *context, int code, const char *why);

/* Calls `handler` once, perhaps before it returns. May add to the line's environment. */
struct linkage *linkage_check(struct node *node, struct command_line *line, bool may_stage,
                              linkage_handler *handler, void *context);

/* A sentence for the user that names the program's MPI library, or says that it has none. */
const char *linkage_describe_mpi(const struct linkage *linkage);

/* Accepts NULL. */
void linkage_destroy(struct linkage *linkage);

#endif
