/* Starting one rank's process, with its descriptors, variables and processors. */
#ifndef GRAM_NODE_SPAWN_H
#define GRAM_NODE_SPAWN_H

#include "gram/node/program.h"

struct rank_spawn {
    const struct command_line *line;
    struct strv variables;                   /* this rank's own */
    long rank, size, local_rank, local_size; /* in its world, and of that world on this node */
    long site_rank, site_size;               /* of that world at this site */
    const char
        *carrier; /* its path, if the rank may be carried; `carrier_pmi` is then its socket */
    int carrier_pmi;
    bool undecided;                 /* it may yet be direct */
    size_t position;                /* among all the node's ranks */
    int input, output, error;       /* `input` may be -1 */
    int pmi, page, layout, gateway; /* `gateway` may be -1 */
    /* The reading end of a pipe that nobody writes to. When its other end closes, however the
     * caller dies, the kernel kills the rank and its process group. */
    int lifeline;
};

/* The descriptors stay the caller's. Returns the process id, or -1 with `err` and errno set. */
pid_t spawn_rank(const struct rank_spawn *spawn, struct error *err);

#endif
