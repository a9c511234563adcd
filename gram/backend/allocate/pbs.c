/* OpenPBS and PBS Professional. A job is chunks, each of which lies on one node. */
#include "common/util/memory.h"
#include "gram/backend/allocate/request.h"
#include "gram/backend/allocate/scheduler.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>

/* Unless the ranks a node are given, each rank is a chunk, and PBS packs them. */
static char *describe_chunks(const struct queue_request *request)
{
    long ranks = MAX(request->tasks_per_node, 1);
    char *text = xasprintf("select=%ld:mpiprocs=%ld:ncpus=%ld", request->tasks / ranks, ranks,
                           ranks * MAX(request->cpus_per_task, 1));

    if (request->gpus_per_task)
        replace_text(&text, xasprintf("%s:ngpus=%ld", text, ranks * request->gpus_per_task));
    if (request->memory_per_task)
        replace_text(&text, xasprintf("%s:mem=%jukb", text,
                                      (uintmax_t)howmany(request->memory_per_task, 1024)
                                          * (uintmax_t)ranks));
    return text;
}

static int write_request(const struct allocation *allocation, const char *, struct strv *command,
                         struct error *err)
{
    struct queue_request request;

    if (request_summarize(allocation, &request, err) < 0)
        return -1;
    strv_split(command, "qsub -r n -m n -S /bin/sh -j oe -o /dev/null", " ");
    request_add_option(command, "-l", describe_chunks(&request));
    if (request.nodes)
        request_add_option(command, "-l", xstrdup("place=scatter"));
    if (request.seconds)
        request_add_option(command, "-l", xasprintf("walltime=%.0f", request.seconds));
    if (request.queue)
        request_add_option(command, "-q", xstrdup(request.queue));
    if (request.project)
        request_add_option(command, "-A", xstrdup(request.project));
    if (allocation->begin > time_now())
        request_add_option(command, "-a", xstrdup(request_format_begin(allocation, false).text));
    if (request_add_arguments(allocation, true, "\"-l place=excl\"", command, err) < 0)
        return -1;
    request_add_option(command, "-N", xasprintf("gridrun-%s", allocation->job_name));
    return 0;
}

/* What follows "NAME = " in the output of qstat -f, or "". */
static const char *find_attribute(const char *output, const char *name)
{
    char *start = xasprintf(" %s = ", name);
    const char *found = strstr(output, start);

    found = found ? found + strlen(start) : "";
    free(start);
    return found;
}

static void read_status(const char *output, struct queue_status *status)
{
    const char *state = find_attribute(output, "job_state"),
               *comment = find_attribute(output, "comment");
    struct tm start = {.tm_isdst = -1};

    if (strstr(output, "Unknown Job Id") || strstr(output, "Job has finished") || *state == 'F')
        status->state = QUEUE_GONE;
    else if (*state && strchr("QWHT", *state))
        status->state = strncmp(comment, "Can Never Run", strlen("Can Never Run")) == 0
                            ? QUEUE_HOPELESS
                            : QUEUE_WAITING;
    else if (*state)
        status->state = *state == 'E' ? QUEUE_ENDING : QUEUE_RUNNING;
    error_format(&status->reason, *comment ? "the scheduler (%.*s)" : "the scheduler%.*s",
                 (int)strcspn(comment, "\n"), comment);
    if (status->state == QUEUE_HOPELESS)
        error_format(&status->reason, "%.*s", (int)strcspn(comment, "\n"), comment);
    if (strptime(find_attribute(output, "estimated.start_time"), "%a %b %d %T %Y", &start))
        status->forecast = (double)mktime(&start);
}

/* PBS has no trial submission, so a held job stands in for one. */
const struct scheduler pbs_scheduler = {
    .name = "PBS",
    .slots = SLOT_IS_RANK,
    .write_request = write_request,
    .rehearse = "id=$(echo true | \"$@\" -h) && qdel \"$id\"",
    .cancel = "qdel \"$id\" || qstat \"$id\" 2>&1 | grep -q 'Unknown Job Id\\|has finished'",
    .query = "qstat -f -w \"$id\"",
    .read_status = read_status,
};
