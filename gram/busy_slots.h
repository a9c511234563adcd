/* How many slots of each node a site's jobs are using, whichever accounts they run under.
 *
 * A job holds a read lock on a byte of one empty file for each of its slots. So it needs no right
 * to write, and the kernel frees its slots however it ends. This guides placement and limits
 * nothing: where the file is missing or has no locks, every node seems idle. */
#ifndef GRAM_BUSY_SLOTS_H
#define GRAM_BUSY_SLOTS_H

#include "gram/config.h"

/* Open the file, making it if the caller may. Returns a descriptor, or -1, which the other
 * functions accept. Closing it frees the slots that this process took. */
int busy_slots_open(const struct agent_config *config);

/* Jobs that come together count and take slots in turn. The wait for a turn is short, and ends
 * whether or not it has come. */
void busy_slots_begin_turn(int fd);
void busy_slots_end_turn(int fd);

/* The slots that other processes have taken. */
long busy_slots_count(int fd, const char *node);

void busy_slots_take(int fd, const char *node, long count);

#endif
