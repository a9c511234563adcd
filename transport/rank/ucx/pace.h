/* How a thread spends its time while MPICH asks for progress, which it does in a tight loop of
 * "turns". The longer nothing happens, the more the thread lets go of its core:
 *
 *   1. just after traffic within the site it spins, and spares the system calls;
 *   2. then it looks at the gateway socket and yields in every turn;
 *   3. then it naps on the socket, and on UCX's own sockets. Where other traffic within the site
 *      cannot wake it, a nap is a small part of the time already waited. */
#ifndef TRANSPORT_RANK_UCX_PACE_H
#define TRANSPORT_RANK_UCX_PACE_H

#include <stdint.h>

enum pace_event {
    PACE_CALL = 1,   /* MPI has begun something new to wait for */
    PACE_VENDOR = 2, /* traffic within the site */
    PACE_ROUTED = 4, /* outweighs the others */
};

/* The kind of MPI call that the thread is in. */
enum pace_call {
    PACE_UNKNOWN,
    PACE_WAITING,
    PACE_POLLING, /* MPI_Test and its like, which must return promptly */
};

/* The part of a thread's state that the fast paths touch. */
struct pace_notes {
    uint8_t events; /* enum pace_event, since the last turn that read the clock */
    uint8_t call;   /* enum pace_call */
};

[[gnu::tls_model("initial-exec")]] extern thread_local struct pace_notes pace_notes;

static inline void pace_note(enum pace_event event)
{
    pace_notes.events |= event;
}

/* Put these around an MPI call; the second takes what the first returned. */
static inline enum pace_call pace_begin_call(enum pace_call call)
{
    enum pace_call outer = pace_notes.call;

    pace_notes.call = call;
    pace_note(PACE_CALL);
    return outer;
}

static inline void pace_end_call(enum pace_call outer)
{
    pace_notes.call = outer;
}

/* Begin a turn. Returns whether to look at the gateway socket in it. */
bool pace_enter(void);

/* End the turn, which is `idle` if it looked and found nothing on either route. May yield or nap.
 */
void pace_leave(bool idle);

#endif
