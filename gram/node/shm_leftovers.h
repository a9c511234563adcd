/* The shared memory that the ranks' MPI leaves behind when it does not end in good order. */
#ifndef GRAM_NODE_SHM_LEFTOVERS_H
#define GRAM_NODE_SHM_LEFTOVERS_H

#include "transport/gateway/rank_contract.h"

#include <time.h>

/* The value of RANK_LEFTOVERS_VARIABLE for the helper whose own folder this is. To free. */
char *leftovers_prefix(const char *node_folder);

/* Remove the files and folders that start with that prefix and, for links, their targets. None of
 * that helper's ranks may be running. */
void leftovers_remove_files(const char *node_folder);

/* If the rank did not finalize MPI, remove the keyless System V segments that its process made from
 * `since` on and that nobody has attached. */
void leftovers_remove_segments(const struct rank_page *page, time_t since);

#endif
