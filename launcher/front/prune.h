/* Removing old job records that hold nothing which their owner may still want. */
#ifndef LAUNCHER_FRONT_PRUNE_H
#define LAUNCHER_FRONT_PRUNE_H

/* Does nothing if it was done in the last day, and takes about a second at most. It touches no
 * site. */
void prune_records(void);

#endif
