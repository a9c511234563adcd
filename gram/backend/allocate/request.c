#include "gram/backend/allocate/request.h"

#include "common/util/memory.h"
#include "gram/backend/allocate/placement.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>

static long count_on_fullest(const struct allocation *allocation)
{
    long *ranks = xcalloc(allocation->nodes.count, sizeof *ranks), most = 0;

    for (size_t i = 0; i < allocation->run_count; i++) {
        ranks[allocation->runs[i].node] += allocation->runs[i].count;
        most = MAX(most, ranks[allocation->runs[i].node]);
    }
    free(ranks);
    return most;
}

/* Find how many nodes the ranks need by a trial placement on plenty of them. Every node is asked
 * for as many tasks as the fullest has. */
static int count_nodes(const struct allocation *allocation, struct queue_request *request,
                       struct error *err)
{
    struct allocation trial = {.subjobs = allocation->subjobs,
                               .subjob_count = allocation->subjob_count};
    size_t plenty = (size_t)request->tasks;
    struct service_node *nodes = xcalloc(plenty, sizeof *nodes);

    for (size_t i = 0; i < plenty; i++)
        nodes[i] = (struct service_node){"", request->tasks_per_node};
    int result = placement_fill(&trial, nodes, plenty, SLOT_IS_RANK, err);
    request->nodes = (long)trial.nodes.count;
    request->tasks_per_node = count_on_fullest(&trial);
    request->tasks = request->nodes * request->tasks_per_node;
    allocation_clear(&trial);
    free(nodes);
    return result;
}

static int agree(const char **chosen, const char *asked, const char *what, struct error *err)
{
    if (asked && *chosen && strcmp(asked, *chosen) != 0)
        return error_set(err,
                         "its sub-jobs share one allocation, but name both \"%s\" and \"%s\" as "
                         "the %s; choose one",
                         *chosen, asked, what);
    if (asked)
        *chosen = asked;
    return 0;
}

int request_summarize(const struct allocation *allocation, struct queue_request *request,
                      struct error *err)
{
    *request = (struct queue_request){};
    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct subjob *subjob = &allocation->subjobs[i];
        const struct resources *asked = &subjob->resources;
        long per_node = placement_ranks_per_node(subjob);
        request->tasks += subjob->count;
        request->tasks_per_node = MAX(request->tasks_per_node, per_node);
        request->cpus_per_task = MAX(request->cpus_per_task, asked->cpus_per_rank);
        request->gpus_per_task = MAX(request->gpus_per_task, asked->gpus_per_rank);
        request->memory_per_task = MAX(request->memory_per_task, asked->memory_per_rank);
        request->seconds = MAX(request->seconds, asked->wall_time);
        if (agree(&request->queue, asked->queue, "queue", err) < 0
            || agree(&request->project, asked->project, "project", err) < 0)
            return -1;
    }
    if (request->seconds)
        request->seconds += allocation->spare_seconds;
    return request->tasks_per_node ? count_nodes(allocation, request, err) : 0;
}

/* The scheduler would take a word that is no option for the script. */
int request_add_arguments(const struct allocation *allocation, bool splits, const char *example,
                          struct strv *command, struct error *err)
{
    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct strv *options = &allocation->subjobs[i].resources.scheduler_arguments;
        for (size_t k = 0; k < options->count; k++) {
            const char *option = options->items[k];
            if (option[0] != '-' || !option[strspn(option, "-")])
                return error_set(err,
                                 "the scheduler argument \"%s\" is no option of %s; write an "
                                 "option and its value as one argument, such as %s",
                                 option, command->items[0], example);
            if (splits)
                strv_split(command, option, " ");
            else
                strv_add(command, option);
        }
    }
    return 0;
}

void request_add_option(struct strv *command, const char *option, char *value)
{
    strv_add(command, option);
    strv_take(command, value);
}

struct short_text request_format_begin(const struct allocation *allocation, bool is_iso)
{
    struct short_text text;
    time_t seconds = (time_t)allocation->begin;
    struct tm local;

    strftime(text.text, sizeof text.text, is_iso ? "%FT%T" : "%Y%m%d%H%M.%S",
             localtime_r(&seconds, &local));
    return text;
}
