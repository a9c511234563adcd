/* Slurm, through sbatch. Its id for a job on another cluster is "NUMBER;CLUSTER". */
#include "common/util/memory.h"
#include "gram/backend/allocate/request.h"
#include "gram/backend/allocate/slurm_outcome.h"

#include <string.h>
#include <sys/param.h>

enum { MEGABYTE = 1 << 20, MINUTE = 60 };

static void add_amounts(const struct queue_request *request, struct strv *command)
{
    uint64_t per_cpu = (uint64_t)MAX(request->cpus_per_task, 1) * MEGABYTE;

    strv_take(command, xasprintf("--ntasks=%ld", request->tasks));
    if (request->nodes) {
        strv_take(command, xasprintf("--nodes=%ld", request->nodes));
        strv_take(command, xasprintf("--ntasks-per-node=%ld", request->tasks_per_node));
    }
    if (request->cpus_per_task)
        strv_take(command, xasprintf("--cpus-per-task=%ld", request->cpus_per_task));
    if (request->gpus_per_task)
        strv_take(command, xasprintf("--gpus-per-task=%ld", request->gpus_per_task));
    if (request->memory_per_task)
        strv_take(command, xasprintf("--mem-per-cpu=%juM",
                                     (uintmax_t)howmany(request->memory_per_task, per_cpu)));
    if (request->seconds)
        strv_take(command, xasprintf("--time=%ld", howmany((long)request->seconds, MINUTE)));
}

/* The agent's own limits, such as that on locked memory, are not propagated, since they may not
 * suit the ranks. */
static int write_request(const struct allocation *allocation, const char *, struct strv *command,
                         struct error *err)
{
    struct queue_request request;

    if (request_summarize(allocation, &request, err) < 0)
        return -1;
    strv_split(command,
               "sbatch --parsable --no-requeue --export=ALL --propagate=NONE --output=/dev/null "
               "--error=/dev/null",
               " ");
    add_amounts(&request, command);
    if (request.queue)
        strv_take(command, xasprintf("--partition=%s", request.queue));
    if (request.project)
        strv_take(command, xasprintf("--account=%s", request.project));
    if (allocation->begin > time_now())
        strv_take(command, xasprintf("--begin=%s", request_format_begin(allocation, true).text));
    if (request_add_arguments(allocation, false, "--constraint=fast", command, err) < 0)
        return -1;
    /* Twice, since an option of the user's that lacks its value takes the next word for it. */
    for (int i = 0; i < 2; i++)
        strv_take(command, xasprintf("--job-name=gridrun-%s", allocation->job_name));
    return 0;
}

/* "sbatch: Job 7 to start at TIME using 2 processors on nodes n1 in partition main". Slurm says
 * that even of a job that is too long for the partition, so a line "limit TIME" follows. */
static int read_rehearsal(const struct allocation *allocation, const char *output,
                          struct rehearsal *rehearsal)
{
    static const char before_time[] = " to start at ", before_limit[] = "\nlimit ";
    const char *start = strstr(output, before_time), *limit = strstr(output, before_limit);
    double allowed = limit ? slurm_read_duration(limit + strlen(before_limit)) : -1;
    struct queue_request request;

    if (!start)
        return 0;
    if (request_summarize(allocation, &request, &rehearsal->text) == 0 && allowed > 0
        && request.seconds > allowed)
        return error_set(&rehearsal->text,
                         "its queue allows jobs %s; ask for less time, or another queue",
                         duration_format(allowed).text);
    error_format(&rehearsal->text, "Slurm expects it%.*s", (int)strcspn(start, "\n"), start);
    rehearsal->forecast = slurm_read_time(start + strlen(before_time));
    return 0;
}

#define WITH_CLUSTER "case $id in *\\;*) export SLURM_CLUSTERS=\"${id#*;}\"; id=${id%%;*};; esac; "

const struct scheduler slurm_scheduler = {
    .name = "Slurm",
    .slots = SLOT_IS_RANK,
    .write_request = write_request,
    .rehearse =
        "said=$(printf '#!/bin/sh\\ntrue\\n' | SLURM_TIME_FORMAT=standard \"$@\" --test-only "
        "2>&1); "
        "status=$?; printf '%s\\n' \"$said\"; [ $status = 0 ] || exit $status; "
        "case \" $*\" in *' --cluster'* | *' -M'*) exit;; esac; "
        "echo limit $(sinfo --noheader --format=%l --partition=\"${said##* in partition }\")",
    .read_rehearsal = read_rehearsal,
    .cancel = WITH_CLUSTER "scancel \"$id\"",
    .query = WITH_CLUSTER
    "SLURM_TIME_FORMAT=standard squeue --noheader --states=all --jobs=\"$id\" '" SLURM_STATUS_FORMAT
    "'",
    .read_status = slurm_read_status,
    .judge = slurm_judge,
};
