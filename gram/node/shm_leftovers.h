/* The shared memory that the ranks' MPI leaves behind when it does not end in good order. */
#ifndef GRAM_NODE_SHM_LEFTOVERS_H
#define GRAM_NODE_SHM_LEFTOVERS_H

#include "transport/gateway/rank_contract.h"

#include <time.h>

/* The value of RANK_LEFTOVERS_VARIABLE for the helper whose own folder this is. To free. */
char *leftovers_prefix(const char *node_folder);

/* Remove the files that the ranks of that helper marked. None of them may be running. */
void leftovers_remove_files(const char *node_folder);

/* Remove the System V segments without a key that the rank's MPI process made from `since` on, and
 * that nobody uses, unless it ended MPI. */
void leftovers_remove_segments(const struct rank_page *page, time_t since);

#endif
