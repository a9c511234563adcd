/* What differs between batch systems, for gram/backend/allocate/queue.c. Each is one row. Commands
 * are shell text, whose output, stderr included, goes to the function beside them. */
#ifndef GRAM_BACKEND_ALLOCATE_SCHEDULER_H
#define GRAM_BACKEND_ALLOCATE_SCHEDULER_H

#include "gram/backend/allocate/placement.h"

/* A job that the scheduler has taken. */
struct queue_status {
    enum {
        QUEUE_UNKNOWN, /* the scheduler did not answer */
        QUEUE_WAITING,
        QUEUE_HOPELESS, /* only a change to the cluster's settings could end the wait */
        QUEUE_RUNNING,
        QUEUE_ENDING,
        QUEUE_GONE,
    } state;
    struct error reason; /* what it waits for, or why it is hopeless */
    double forecast;     /* when it should start, in seconds since the epoch; 0 if unknown */
    double time_left;    /* seconds, or INFINITY; negative if unknown */
};

/* A request that was only tried. */
struct rehearsal {
    struct error text; /* a note for the user; or, after a failure, why */
    double forecast;
};

struct scheduler {
    const char *name;
    enum slot_kind slots;
    /* Other users can read the scripts of jobs, so a script must not hold the job's key. */
    bool shows_scripts;

    /* Optional: find out what `write_request` needs to know of the cluster. */
    const char *survey;
    /* Add the command that submits a script, whose path is to follow, and prints the job's id as
     * its last line. */
    int (*write_request)(const struct allocation *allocation, const char *survey,
                         struct strv *command, struct error *err);

    /* "$@" is that command. It must leave no job in the queue. */
    const char *rehearse;
    /* Optional; called only if it succeeded. Returns -1 if the job would never start. */
    int (*read_rehearsal)(const struct allocation *allocation, const char *output,
                          struct rehearsal *rehearsal);

    /* In these "$id" is the job's id. `cancel` succeeds also if the job has gone. */
    const char *cancel, *query;
    void (*read_status)(const char *output, struct queue_status *status);
    /* Optional. True, with `verdict` set, if the scheduler has ended the job. `output` is that of
     * `query`, and `messages` what its launcher printed. */
    bool (*judge)(const char *id, const char *output, const char *messages,
                  struct verdict *verdict);
};

extern const struct scheduler slurm_scheduler, grid_engine_scheduler, pbs_scheduler;

#endif
