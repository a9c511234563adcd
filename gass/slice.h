/* Long work on files is done in slices, between which the event loop keeps the heartbeats going. */
#ifndef GASS_SLICE_H
#define GASS_SLICE_H

#include "common/loop.h"
#include "common/units.h"

#include <stdbool.h>

/* Returns when the slice ends. */
static inline double slice_begin(void)
{
    return time_monotonic() + 0.005;
}

static inline bool slice_lasts(double until)
{
    return time_monotonic() < until;
}

/* Unlike task_soon(), this lets the loop look at its sockets first. */
static inline void slice_continue(struct task *task)
{
    task_after(task, 0);
}

#endif
