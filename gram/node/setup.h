/* A sub-job's setup text, run in a login shell for the environment that it leaves. */
#ifndef GRAM_NODE_SETUP_H
#define GRAM_NODE_SETUP_H

#include "common/error.h"
#include "common/words.h"

#include <stdbool.h>
#include <sys/types.h>

/* Returns NULL with `err` set on failure. */
struct setup *setup_start(const char *script, const char *directory,
                          const struct words *environment, struct error *err);

bool setup_is_process(const struct setup *setup, pid_t pid);

/* The shell has ended with this wait status. Replace `environment` with what it left. */
int setup_finish(struct setup *setup, int status, struct words *environment, struct error *err);

/* Accepts NULL. */
void setup_destroy(struct setup *setup);

#endif
