/* MPI gives operations and error handlers no word of state, so each that needs converting is given
 * one of a pool of functions, which leads to its record. */
#ifndef TRANSPORT_RANK_ABI_THUNK_H
#define TRANSPORT_RANK_ABI_THUNK_H

#include "transport/rank/abi/function.h"

struct thunk {
    /* Gets the four words that the carrier passed; an error handler's are the first two. */
    void (*run)(const struct thunk *thunk, const word *arguments);
    void *function; /* the program's */
    enum kind kind; /* TYPE for an operation, or else what the error handler is for */
    enum language language;
    bool hides_error; /* the call succeeds once this handler has returned */
    void *state;
    void (*destroy)(void *state); /* may be nullptr */
};

/* The function that leads to a copy of `wanted`. All that are equal share one, for good, unless
 * `is_private`. Ends the rank if the pool is used up. */
void *thunk_create(const struct thunk *wanted, bool is_private);

/* The carrier's handle among the arguments of an error handler. */
static inline word thunk_handle(const struct thunk *thunk, const word *arguments)
{
    return thunk->kind == FH ? *(word *)arguments[0] : *(int *)arguments[0];
}

/* The code that an error handler last had on this thread, until the caller resets it. It is
 * THUNK_HIDDEN if that handler `hides_error`. */
enum { THUNK_HIDDEN = -1 };
[[gnu::tls_model("initial-exec")]] extern thread_local int thunk_handled_code;

/* The copy that this thread was last given. */
struct thunk *thunk_newest(void);

/* Have the newest, which is private, return to the pool when the carrier gives out `handle` again.
 * That it was freed would be too soon, as a collective or a communicator may still use it. */
void thunk_tie_newest(int handle);

#endif
