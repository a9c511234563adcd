/* --detach: when gridrun can return, and what it must warn of. */
#ifndef LAUNCHER_COORDINATOR_DETACH_H
#define LAUNCHER_COORDINATOR_DETACH_H

#include "launcher/coordinator/signals_and_cancel.h"

/* Whether the job has the id that it will keep: every site has accepted it, and no alternative can
 * take its place. */
bool detach_is_possible(const struct attempt *attempt);

/* Whether any site still waits for files from this host. */
bool detach_is_staging(const struct attempt *attempt);

/* Why the job still needs this host, or nullptr if it does not. */
const char *detach_find_need(const struct run *run);

/* Make the record durable, and send the front end the job's id, on which it exits. */
void detach_now(struct run *run, struct control *control);

#endif
