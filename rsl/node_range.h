/* Slurm's short way to list nodes: "login,n[01-04,7],rack[1-2]n[1-8]". */
#ifndef RSL_NODE_RANGE_H
#define RSL_NODE_RANGE_H

#include "common/util/error.h"
#include "common/util/strv.h"

/* Append each name, in order. Fails for a list that is malformed or has over JOB_MAX_RANKS. */
int node_range_expand(const char *list, struct strv *names, struct error *err);

#endif
