/* Seeing through a wrapper to the MPI program that it runs: through a command such as env, taskset
 * or valgrind, or a shell script that loads no software. Nothing is run. */
#ifndef GRAM_NODE_WRAPPER_H
#define GRAM_NODE_WRAPPER_H

#include "gass/libraries.h"
#include "gram/node/program.h"

/* List the libraries of the MPI program that the line names. The list stays empty if it names none,
 * or programs of different MPIs, or anything that could change which libraries are found. */
void wrapper_list_libraries(const struct command_line *line, struct libraries *libraries);

#endif
