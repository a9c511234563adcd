/* Each rank's share of its node: GPUs of its own, and limits on memory and processor time, as its
 * struct node_program gives them. */
#ifndef GRAM_NODE_LIMITS_H
#define GRAM_NODE_LIMITS_H

#include "gram/node/program.h"

/* If this program asks for GPUs or memory, fail unless the node has enough for all its ranks. */
int limits_check(const struct node *node, const struct command_line *line, struct error *err);

struct limits *limits_create(struct node *node);

/* Add the variables that give a rank of this program the next GPUs. */
void limits_take_gpus(struct limits *limits, const struct command_line *line,
                      struct strv *variables);

/* From now on, fail the job if this rank goes past a limit. */
void limits_watch(struct limits *limits, const struct command_line *line, uint32_t rank, pid_t pid);

void limits_destroy(struct limits *limits);

#endif
