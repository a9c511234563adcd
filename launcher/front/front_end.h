/* gridrun's front end: the process that the user's shell knows. It alone touches the terminal and
 * may block on it. The job belongs to a coordinator, a child in a session of its own, so Ctrl-Z
 * does not stop the heartbeats, and however the front end dies the job is cancelled in good order.
 */
#ifndef LAUNCHER_FRONT_FRONT_END_H
#define LAUNCHER_FRONT_FRONT_END_H

#include "launcher/cli/options.h"

/* Run the job. Returns gridrun's exit status, with all messages printed; or -1 with `err` set if
 * nothing was started. */
int front_run(const struct options *options, struct job *job, struct error *err);

#endif
