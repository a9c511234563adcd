/* Grid Engine. A slot is a CPU, and a parallel environment decides how slots spread over nodes. */
#include "common/util/memory.h"
#include "gram/backend/allocate/request.h"
#include "gram/backend/allocate/scheduler.h"

#include <string.h>
#include <sys/param.h>

/* How well an environment's allocation rule suits the request; 0 if not at all. Only one that
 * controls its nodes lets the job start helpers on them. */
static int rate_environment(const char *rule, bool controls_nodes,
                            const struct queue_request *request)
{
    long per_node = request->tasks_per_node * MAX(request->cpus_per_task, 1);

    if (strcmp(rule, "$pe_slots") == 0)
        return request->nodes <= 1 && (!per_node || request->tasks == request->tasks_per_node);
    if (!controls_nodes)
        return 0;
    if (per_node)
        return strtol(rule, nullptr, 10) == per_node ? 2 : 0;
    return strcmp(rule, "$fill_up") == 0 ? 3 : strcmp(rule, "$round_robin") == 0 ? 2 : 0;
}

/* `survey` has "NAME RULE CONTROLS" for each environment that a queue offers. */
static int add_environment(const struct queue_request *request, const char *survey,
                           struct strv *command, struct error *err)
{
    struct strv words = {};
    const char *chosen = nullptr;
    int best = 0;

    strv_split(&words, survey, " \n");
    for (size_t i = 0; i + 3 <= words.count; i += 3) {
        int rating = rate_environment(words.items[i + 1],
                                      strcasecmp(words.items[i + 2], "true") == 0, request);
        chosen = rating > best ? words.items[i] : chosen;
        best = MAX(best, rating);
    }
    if (chosen) {
        strv_add_all(command, (char *[]){"-pe", (char *)chosen, nullptr});
        strv_take(command, xasprintf("%ld", request->tasks * MAX(request->cpus_per_task, 1)));
    }
    strv_clear(&words);
    return best ? 0
                : error_set(
                      err,
                      "no parallel environment of Grid Engine spreads slots as the job asks; %s"
                      "name one, as in --scheduler-arg \"-pe NAME SLOTS\"",
                      request->nodes ? "drop -ppn, or " : "");
}

static bool names_environment(const struct allocation *allocation)
{
    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct strv *options = &allocation->subjobs[i].resources.scheduler_arguments;
        for (size_t k = 0; k < options->count; k++)
            if (strncmp(options->items[k], "-pe ", strlen("-pe ")) == 0)
                return true;
    }
    return false;
}

/* "-w e" refuses a job that no queue could ever run. Memory is asked for as mem_free, since h_vmem
 * limits address space, of which MPI takes far more than it uses. */
static int write_request(const struct allocation *allocation, const char *survey,
                         struct strv *command, struct error *err)
{
    struct queue_request request;

    if (request_summarize(allocation, &request, err) < 0)
        return -1;
    long cpus = MAX(request.cpus_per_task, 1);
    strv_split(command, "qsub -terse -w e -r n -b n -S /bin/sh -j y -o /dev/null", " ");
    if (request.tasks * cpus > 1 && !names_environment(allocation)
        && add_environment(&request, survey, command, err) < 0)
        return -1;
    if (request.gpus_per_task)
        request_add_option(command, "-l", xasprintf("gpu=%ld", request.gpus_per_task));
    if (request.memory_per_task)
        request_add_option(
            command, "-l",
            xasprintf("mem_free=%ju", (uintmax_t)howmany(request.memory_per_task, (uint64_t)cpus)));
    if (request.seconds)
        request_add_option(command, "-l", xasprintf("h_rt=%.0f", request.seconds));
    if (request.queue)
        request_add_option(command, "-q", xstrdup(request.queue));
    if (request.project)
        request_add_option(command, "-P", xstrdup(request.project));
    if (allocation->begin > time_now())
        request_add_option(command, "-a", xstrdup(request_format_begin(allocation, false).text));
    if (request_add_arguments(allocation, true, "\"-l arch=lx-amd64\"", command, err) < 0)
        return -1;
    request_add_option(command, "-N", xasprintf("gridrun-%s", allocation->job_name));
    return 0;
}

/* qstat -j does not say whether the job has started. Its holder does. */
static void read_status(const char *output, struct queue_status *status)
{
    const char *error = strstr(output, "\nerror reason");

    if (strstr(output, "do not exist")) {
        status->state = QUEUE_GONE;
    } else if (error) {
        status->state = QUEUE_HOPELESS;
        error += strcspn(error, ":");
        error += strspn(error, ": ");
        error_format(&status->reason, "%.*s", (int)strcspn(error, "\n"), error);
    } else if (strstr(output, "job_number:")) {
        status->state = QUEUE_WAITING;
        error_format(&status->reason, "the scheduler");
    }
}

const struct scheduler grid_engine_scheduler = {
    .name = "Grid Engine",
    .slots = SLOT_IS_CPU,
    .shows_scripts = true,
    .survey = "exec 2>/dev/null; for pe in $(qconf -spl); do [ -z \"$(qselect -pe \"$pe\")\" ] || "
              "qconf -sp \"$pe\" | "
              "awk '{ of[$1] = $2 } END { print of[\"pe_name\"], of[\"allocation_rule\"], "
              "of[\"control_slaves\"] }'; done",
    .write_request = write_request,
    .rehearse = "echo true | \"$@\" -w v",
    .cancel = "qdel \"$id\" || qstat -j \"$id\" 2>&1 | grep -q 'do not exist'",
    .query = "qstat -j \"$id\"",
    .read_status = read_status,
};
