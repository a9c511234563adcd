/* A sub-job's setup text, run in a login shell for the state that it leaves. */
#ifndef GRAM_NODE_SETUP_H
#define GRAM_NODE_SETUP_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <sys/resource.h>
#include <sys/types.h>

/* What a process inherits from the shell, beside its variables. */
struct shell_state {
    char *directory;
    mode_t umask;
    struct rlimit limits[RLIM_NLIMITS]; /* by resource */
    size_t limit_count;
};

/* Returns nullptr with `err` set on failure. */
struct setup *setup_start(const char *script, const char *directory, const struct strv *environment,
                          struct error *err);

bool setup_is_process(const struct setup *setup, pid_t pid);

/* Call when the shell has ended, with its wait status. Replaces `environment` with the shell's
 * variables. Returns the rest of its state, which lasts as long as `setup`; or nullptr with `err`
 * set. */
const struct shell_state *setup_finish(struct setup *setup, int status, struct strv *environment,
                                       struct error *err);

/* For a caller with no event loop: wait for the shell, ending it after `seconds`, and then do as
 * setup_finish(). Returns whether the setup succeeded. */
bool setup_await(struct setup *setup, double seconds, struct strv *environment);

/* Accepts nullptr. */
void setup_destroy(struct setup *setup);

#endif
