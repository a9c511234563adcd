/* Long work on files is done in slices, between which the event loop keeps the heartbeats going. */
#ifndef COMMON_IO_TIME_SLICE_H
#define COMMON_IO_TIME_SLICE_H

#include "common/io/loop.h"
#include "common/util/units.h"

/* Returns the time at which the slice ends, for time_slice_lasts(). */
static inline double time_slice_begin(void)
{
    return time_monotonic() + 0.005;
}

static inline bool time_slice_lasts(double until)
{
    return time_monotonic() < until;
}

/* Schedule the next slice. Unlike task_soon(), this lets the loop look at its sockets first. */
static inline void time_slice_continue(struct task *task)
{
    task_after(task, 0);
}

#endif
