/* The node's ranks, from their start until the last of their descendants is gone. */
#ifndef GRAM_NODE_RANKS_H
#define GRAM_NODE_RANKS_H

#include "gram/node/head_connection.h"
#include "gram/node/program.h"

/* Act on the start message. What cannot be started fails the job. `carrier` is the path of the
 * carrier, if a world is carried. It and `programs` must outlive the result. */
struct ranks *ranks_start(struct node *node, const struct node_start *message,
                          struct program *const *programs, size_t program_count, struct head *head,
                          const char *carrier);

void ranks_hear_mode(struct ranks *ranks, const struct node_mode *message);
void ranks_hear_fence(struct ranks *ranks, const struct node_fence *message);
void ranks_hear_rate(struct ranks *ranks, uint64_t bytes_per_second);
void ranks_signal(const struct ranks *ranks, int signal);

/* Send the signal that warns of a time limit, unless the ranks have had it or are being stopped. */
void ranks_warn(struct ranks *ranks, int signal);

/* Act on the message, in which signal 0 means that the scheduler has sent SIGTERM. Ranks that end
 * from here on do not count as failures. */
void ranks_stop(struct ranks *ranks, const struct node_stop *message);

/* A child has ended, which may be a rank. */
void ranks_reap(struct ranks *ranks, pid_t pid, int status);

/* Whether all have ended and been reported, their output is sent, and their descendants are dead.
 */
bool ranks_have_finished(struct ranks *ranks);

/* Accepts nullptr. */
void ranks_destroy(struct ranks *ranks);

/* Write the job's proxy where its ranks look for it, or fail the job. Does nothing if `text` is
 * nullptr. */
int ranks_write_proxy(struct node *node, const char *text);

#endif
