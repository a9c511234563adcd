/* One sub-job's program on this node: set up, found and checked, all before the
 * barrier. */
#ifndef GRAM_NODE_PROGRAM_H
#define GRAM_NODE_PROGRAM_H

#include "common/util/strv.h"
#include "gram/node/node.h"
#include "gram/node/setup.h"

#include <sys/types.h>

/* What its ranks start with. */
struct command_line {
    const struct node_program *program;
    char *path;
    const char *directory;           /* the job's working directory, or where the setup moved to */
    const struct shell_state *shell; /* nullptr without a setup */
    char *input;                     /* stdin of the first rank that it starts; may be nullptr */
    struct strv arguments, environment;
    bool links_gpu; /* to CUDA or HIP */
};

/* Start to set up and check the program, and wake the node when that is done ("settled"). The
 * node's files must have arrived. `description` must outlive the program. */
struct program *program_create(struct node *node, const struct node_program *description);

/* A child has ended, which may be this program's. */
void program_reap(struct program *program, pid_t pid, int status);

bool program_is_settled(const struct program *program);

/* Once settled: add to `ready` why the program cannot run, or which MPI it would use. `ready` only
 * borrows the problem's text and the MPI's name. */
void program_report(const struct program *program, struct node_ready *ready);

/* Its ranks have ended. Tell the user if they wrote an output in the folder that the setup moved
 * them to, from where it is not fetched. */
void program_note_stray_outputs(const struct program *program);

const struct command_line *program_command_line(const struct program *program);

void program_destroy(struct program *program);

#endif
