/* A scheduler that pre-empts a job sends SIGTERM to all of its processes, with no warning. This
 * library is preloaded into the ranks of a long run, so that those with no handler for SIGTERM do
 * not die of that one at once. A SIGTERM from anyone else has its usual effect. */
#ifndef GRAM_NODE_TERM_SHIELD_H
#define GRAM_NODE_TERM_SHIELD_H

#define TERM_SHIELD_NAME "libgridrun-term.so"

/* The id of the scheduler's process on the node. Any process of another user counts as that too. */
#define TERM_SHIELD_SENDER_VARIABLE "GRIDRUN_SCHEDULER_PID"

/* If this is set, the process goes on, to get the job's own warning from the helper. Otherwise it
 * dies a second later, so that the helper can see which files it has open. */
#define TERM_SHIELD_WARNED_VARIABLE "GRIDRUN_WARNS"

#endif
