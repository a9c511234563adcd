/* RSL's variables: their scopes, and the ones that gridrun and sites define. */
#ifndef RSL_VARIABLES_H
#define RSL_VARIABLES_H

#include "rsl/tree.h"

/* Stays in a template, where it marks a path on the submit host, until the path is read. */
#define VARIABLE_SUBMIT_HOST "GLOBUSRUN_GASS_URL"
#define VARIABLE_JOB_DIRECTORY "GRIDRUN_JOB_DIRECTORY"
#define VARIABLE_SITE "GRIDRUN_SITE"
#define VARIABLE_SCRATCH "SCRATCH_DIRECTORY"
/* A carriage return, which a file cannot hold: it would be read as the end of a line. */
#define VARIABLE_CARRIAGE_RETURN "GRIDRUN_CR"

#define TEMPLATE_OF(variable) "$(" variable ")"

/* Apply and remove each rsl_substitution, and turn every value into a NODE_TEXT that holds a
 * template, or a NODE_SEQUENCE of them. `here` is the absolute folder that $(HERE) stands for.
 * Returns 0, or -1 with `err` set. */
int variables_resolve(const struct source *source, struct rsl_node *root, const char *here,
                      struct error *err);

/* The grammar reads $(A)"/b" as two values. If a resolved node's values from number `keep` on
 * (counting from 1) all touch like that, join them into one. */
void variables_join_touching(struct rsl_node *node, size_t keep);

#endif
