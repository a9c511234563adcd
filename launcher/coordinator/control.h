/* What the user can tell a coordinator: signals through the front end, the front end's death, and
 * gridcancel's file in the job's record. */
#ifndef LAUNCHER_COORDINATOR_CONTROL_H
#define LAUNCHER_COORDINATOR_CONTROL_H

#include "launcher/run/run.h"

/* Takes `front`, unless that is -1, and makes it the run's. */
struct control *control_create(struct run *run, int front);

/* Look for gridcancel's file now, as is otherwise done a few times a second. */
void control_check_record(struct control *control);

/* Send the front end its last frame and let it go. The job is not cancelled by that. */
void control_dismiss_front(struct control *control, uint32_t type, uint32_t number,
                           const char *text);

void control_destroy(struct control *control);

#endif
