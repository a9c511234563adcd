/* What the user can tell a coordinator: signals through the front end, the front end's death, and
 * gridcancel's file in the job's record. */
#ifndef LAUNCHER_COORDINATOR_SIGNALS_AND_CANCEL_H
#define LAUNCHER_COORDINATOR_SIGNALS_AND_CANCEL_H

#include "launcher/coordinator/attempt.h"

/* Takes `socket`, unless that is -1, and makes it the channel of `front`. */
struct control *control_create(struct event_base *loop, const struct options *options,
                               struct front_link *front, int socket);

/* Set the attempt that signals and cancel requests apply to. The loop must not run without one. */
void control_set_attempt(struct control *control, struct attempt *attempt);

/* Check for a request from gridcancel at once. A timer also does so a few times a second. */
void control_check_record(struct control *control);

/* Send the front end its last frame and close its socket, without cancelling the job. */
void control_dismiss_front(struct control *control, uint32_t type, uint32_t number,
                           const char *text);

void control_destroy(struct control *control);

#endif
