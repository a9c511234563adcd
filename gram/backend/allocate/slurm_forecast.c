#include "gram/backend/allocate/slurm_forecast.h"

#include "common/util/memory.h"
#include "gram/backend/allocate/slurm_outcome.h"
#include "gram/backend/allocate/slurm_request.h"

#include <string.h>

static void refuse(struct allocation *allocation, const struct error *why)
{
    allocation->handlers->failed(allocation->context, ALLOCATION_ALL_NODES, why->text);
}

static void take_time_limit(struct allocation *allocation, int, const char *output)
{
    struct error err;

    if (slurm_request_check_time(allocation, output, &err) < 0)
        refuse(allocation, &err);
    else
        allocation->handlers->placed(allocation->context);
}

/* "sbatch: Job 7 to start at TIME using 2 processors on nodes n1 in partition main". Slurm says
 * that even of a job that is too long for the partition. */
static void take_forecast(struct allocation *allocation, int status, const char *output)
{
    const char *start = strstr(output, " to start at "), *end = strstr(output, " in partition ");
    struct error err;

    if (status != 0 || !start || !end) {
        slurm_explain_failure(output, &err);
        error_prefix(&err, "Slurm would give it no nodes");
        refuse(allocation, &err);
        return;
    }
    allocation->note = xasprintf("Slurm expects it%.*s; the program can be checked only on a node",
                                 (int)strcspn(start, "\n"), start);
    end += strlen(" in partition ");
    char *partition = xasprintf("--partition=%.*s", (int)strcspn(end, "\n"), end);
    char *const sinfo[] = {"sinfo", "--noheader", "--format=%l", partition, nullptr};
    if (allocation_ask(allocation, sinfo, take_time_limit, &err) < 0)
        refuse(allocation, &err);
    free(partition);
}

int slurm_forecast(struct allocation *allocation, struct error *err)
{
    struct strv command = {};

    strv_split(&command, "sbatch --test-only --wrap=true", " ");
    int result = slurm_request_options(allocation, &command, err);
    if (result == 0)
        result = allocation_ask(allocation, command.items, take_forecast, err);
    strv_clear(&command);
    return result;
}
