/* One sub-job's program on this node: set up, found and checked, all before the
 * barrier. */
#ifndef GRAM_NODE_PROGRAM_H
#define GRAM_NODE_PROGRAM_H

#include "common/words.h"
#include "gram/node/node.h"
#include "gram/node/setup.h"

#include <sys/types.h>

/* What its ranks start with. */
struct command_line {
    long subjob, appnum, cpus_per_rank;
    const char *bind_to;
    char *path;
    const char *directory;           /* the job's working directory, unless the setup left that */
    const struct shell_state *shell; /* NULL without a setup */
    char *input;                     /* stdin of the first rank that it starts; may be NULL */
    struct words arguments, environment;
};

/* Needs the node's files to have arrived. Starts the work, and wakes the node when it has settled.
 * `description` is as gram/manager/staging/site_subjobs.h gives it, and must outlive the program.
 */
struct program *program_create(struct node *node, json_t *description);

/* A child has ended, which may be this program's. */
void program_reap(struct program *program, pid_t pid, int status);

bool program_is_settled(const struct program *program);

/* Once settled: why it cannot run, for the ready message, or NULL if it can. */
json_t *program_problem(const struct program *program);

/* Once settled: add a key that says which MPI it would use. */
void program_add_mpi(const struct program *program, json_t *mpis);

/* Its ranks have ended. Tell the user if they wrote an output in the folder that the setup moved
 * them to, from where it is not fetched. */
void program_note_stray_outputs(const struct program *program);

const struct command_line *program_command_line(const struct program *program);

void program_destroy(struct program *program);

#endif
