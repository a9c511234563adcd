/* A login that runs a command reads no profile, so a scheduler that is a module is not in its PATH.
 */
#ifndef GRAM_SESSION_SCHEDULER_MODULE_H
#define GRAM_SESSION_SCHEDULER_MODULE_H

#include "gram/backend/backend.h"

/* If the back end's scheduler is not in our PATH, look for it as a user would: in a login shell,
 * and then with "module load". Where that finds it, take on that shell's variables. Blocks for at
 * most half a minute. */
void scheduler_module_load(const struct backend *backend);

#endif
