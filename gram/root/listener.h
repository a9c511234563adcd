/* The agent's main process. It accepts connections and forks, and reads nothing from the network.
 */
#ifndef GRAM_ROOT_LISTENER_H
#define GRAM_ROOT_LISTENER_H

#include "common/util/error.h"

struct listener_options {
    const char *config_path;
    bool check_only;
    /* A site of `gridrun --local`: descriptor 3 is already listening, and the end of stdin stops
     * it. */
    bool throwaway;
};

/* Returns 0 when told to stop, or -1 with `err` set if it cannot start. */
int listener_run(const struct listener_options *options, struct error *err);

#endif
