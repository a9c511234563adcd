/* The variables that ranks get. Later layers win: the helper's own, the site's, what the setup
 * leaves, the job's, and gridrun's. */
#ifndef GRAM_NODE_ENVIRONMENT_H
#define GRAM_NODE_ENVIRONMENT_H

#include "common/util/strv.h"
#include "gram/node/node.h"

/* Add the layers that come before the setup: the helper's and the site's. */
void environment_begin(const struct node *node, const char *directory, struct strv *environment);

/* Add the layers that come after the setup, except for variables that differ from rank to rank. */
int environment_complete(const struct node *node, const struct node_program *program,
                         struct strv *environment, struct error *err);

/* Have ranks preload one of gridrun's libraries, after the user's own, so that a preloaded
 * profiling tool still sees the user's calls. */
int environment_preload(struct strv *environment, const char *name, struct error *err);

/* For a carried rank: preload the front in place of the rank library. */
int environment_preload_front(struct strv *environment, struct error *err);

/* Give the carrier its settings. It takes the job's, which all sites share, and none of a site's.
 */
void environment_tune_carrier(const struct node_program *program, struct strv *environment);

/* Make an MPI that gridrun's library did not see start fail, and not run as a world of one. */
void environment_forbid_singletons(struct strv *environment);

/* Where the job's proxy is on this node. To free. */
char *environment_proxy_path(const struct node *node);

void environment_set_number(struct strv *environment, const char *name, long value);

#endif
