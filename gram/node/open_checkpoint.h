/* Whether a process on this node is in the middle of writing one of the job's checkpoints. The
 * node's `orders` must be set. */
#ifndef GRAM_NODE_OPEN_CHECKPOINT_H
#define GRAM_NODE_OPEN_CHECKPOINT_H

#include "gram/node/node.h"

bool open_checkpoint_is_possible(const struct node *node);

/* The path, to free, of a checkpoint's file that is open for writing; or nullptr if none is. */
char *open_checkpoint_find(const struct node *node);

#endif
