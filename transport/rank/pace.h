/* How a thread spends its time while MPICH asks for progress, which it does in a tight loop. */
#ifndef TRANSPORT_RANK_PACE_H
#define TRANSPORT_RANK_PACE_H

#include <stdbool.h>

/* Begin a turn of progress. Returns whether to look at the gateway socket in it. */
bool pace_enter(void);

/* End a turn that looked and found nothing on either route. May yield or sleep. */
void pace_idle(void);

/* Something happened: a message on either route, or a call that begins a new wait. */
void pace_note_vendor(void);
void pace_note_routed(void);
void pace_note_call(void);

#endif
