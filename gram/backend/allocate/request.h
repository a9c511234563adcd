/* What to ask any scheduler for: one allocation that has room for all of a site's sub-jobs. */
#ifndef GRAM_BACKEND_ALLOCATE_REQUEST_H
#define GRAM_BACKEND_ALLOCATE_REQUEST_H

#include "gram/backend/allocation.h"

/* A scheduler's tasks are all alike, so each is as large as the largest rank. */
struct queue_request {
    long tasks;
    long nodes, tasks_per_node; /* both are 0 if the scheduler may choose */
    long cpus_per_task, gpus_per_task;
    uint64_t memory_per_task;
    double seconds;              /* the wall time, with the allocation's spare time; or 0 */
    const char *queue, *project; /* borrowed from the sub-jobs */
};

/* Fails if the sub-jobs do not agree, or do not fit the nodes that they ask for. */
int request_summarize(const struct allocation *allocation, struct queue_request *request,
                      struct error *err);

/* Append the sub-jobs' scheduler arguments. With `splits`, one such as "-l gpu=1" makes two words.
 * Fails for one that is no option, with `example` in the message. */
int request_add_arguments(const struct allocation *allocation, bool splits, const char *example,
                          struct strv *command, struct error *err);

/* Append an option and its value, which came from malloc, as two words. */
void request_add_option(struct strv *command, const char *option, char *value);

/* The allocation's begin time in the local zone, as sbatch reads it, or else as qsub does. */
struct short_text request_format_begin(const struct allocation *allocation, bool is_iso);

#endif
