/* One job's nodes at a site, and the commands that keep its helpers running there. */
#ifndef GRAM_BACKEND_ALLOCATION_H
#define GRAM_BACKEND_ALLOCATION_H

#include "gram/config.h"
#include "rsl/job.h"

#include <sys/types.h>

enum { ALLOCATION_ALL_NODES = -1 };

/* Consecutive ranks of one sub-job on one node. */
struct rank_run {
    size_t subjob, node;
    uint32_t count;
};

struct allocation {
    /* Given by the manager, which keeps all of it alive. */
    const struct service *service;
    const struct subjob *subjobs; /* those of other sites have a count of 0 */
    size_t subjob_count;
    const char *account_folder; /* a back end may keep things here between jobs */
    const char *helper;         /* the node helper's path, which is the same on every node */
    char *const *environment;   /* for the back end's commands */
    const json_t *briefing;     /* what a helper must read on its stdin */
    const int *local_sockets;   /* for a local back end: the helper's descriptors from 3 on */
    size_t local_socket_count;

    /* Filled in by the functions below. */
    struct words nodes; /* an empty name is replaced by the one that the node reports */
    struct rank_run *runs;
    size_t run_count;
    struct command *commands;
    size_t command_count, commands_running;
};

/* Returns the node's number. */
size_t allocation_add_node(struct allocation *allocation, const char *name);

/* Put the sub-job's next `count` ranks on the node. */
void allocation_place(struct allocation *allocation, size_t subjob, size_t node, uint32_t count);

/* Start a command that runs the helper on `node`, or on all nodes, and lasts as long as that does.
 * Its stdin is the briefing. `directory` may be NULL. */
int allocation_run(struct allocation *allocation, long node, char *const *arguments,
                   const char *directory, struct error *err);

/* Note that a child ended. If it was one of the commands and it failed, return true, with `*node`
 * set and `why` holding the last line that it printed, or else its status. */
bool allocation_reap(struct allocation *allocation, pid_t pid, int status, long *node,
                     struct error *why);

/* Signal the commands that still run: those of `node`, or all. */
void allocation_signal(const struct allocation *allocation, long node, int signal);

void allocation_clear(struct allocation *allocation);

#endif
