/* The variables that ranks get. Later layers win: the helper's own, the site's, what the setup
 * leaves, the job's, and gridrun's. */
#ifndef GRAM_NODE_ENVIRONMENT_H
#define GRAM_NODE_ENVIRONMENT_H

#include "common/util/strv.h"
#include "gram/node/node.h"

/* The layers below the setup. */
void environment_begin(const struct node *node, const char *directory, struct strv *environment);

/* Those above it, but for what differs from rank to rank. */
int environment_complete(const struct node *node, const struct node_program *program,
                         struct strv *environment, struct error *err);

/* Where the job's proxy is on this node. To free. */
char *environment_proxy_path(const struct node *node);

void environment_set_number(struct strv *environment, const char *name, long value);

#endif
