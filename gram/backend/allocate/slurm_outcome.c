#include "gram/backend/allocate/slurm_outcome.h"

#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"

#include <math.h>
#include <signal.h>
#include <string.h>

/* The first that matches holds: Slurm says "CANCELLED" along with each of the others. */
static const struct ending {
    const char *states[2], *messages[4];
    enum failure_reason reason;
    int code;
    const char *what, *advice;
} endings[] = {
    {{"TIMEOUT", "DEADLINE"},
     {"DUE TO TIME LIMIT", "exceeded its time limit"},
     REASON_TIMEOUT,
     EXIT_TIME_LIMIT,
     "reached its time limit",
     "ask for more with --walltime, or go on with --checkpoint and --retries"},
    {{"PREEMPTED"},
     {"DUE TO PREEMPTION"},
     REASON_PREEMPTED,
     EXIT_BY_SIGNAL + SIGTERM,
     "was preempted",
     "run it again, or use another queue"},
    {{"NODE_FAIL", "BOOT_FAIL"},
     {"DUE TO NODE FAILURE", "Node failure on "},
     REASON_NODE,
     EXIT_GRIDRUN,
     "lost a node",
     "run it again"},
    {{"OUT_OF_MEMORY"},
     {"oom-kill", "oom_kill", "Out Of Memory", "exceeded memory limit"},
     REASON_MEMORY,
     EXIT_BY_SIGNAL + SIGKILL,
     "ran out of memory",
     "ask for more with --mem-per-rank"},
    {{"CANCELLED"},
     {" CANCELLED AT "},
     REASON_CANCELLED,
     EXIT_BY_SIGNAL + SIGTERM,
     "was cancelled at the site",
     "sacct there shows by whom"},
};

static const struct {
    const char *reason, *text;
} waits[] = {
    {"", "the scheduler"},
    {"None", "the scheduler"},
    {"Resources", "free nodes (Resources)"},
    {"Priority", "its turn (Priority)"},
    {"BeginTime", "its start time (BeginTime)"},
    {"Dependency", "another job (Dependency)"},
    {"PartitionDown", "its queue to open (PartitionDown)"},
};

/* Returns the rest of the line after the field. */
static const char *read_field(const char *text, char *field, size_t room)
{
    size_t width = strcspn(text, "|\n"), length = width;

    while (length && text[length - 1] == ' ')
        length--;
    snprintf(field, room, "%.*s", (int)length, text);
    return text + width + (text[width] == '|');
}

struct slurm_status slurm_status_parse(const char *output)
{
    struct slurm_status status = {};
    char preempted_at[48];

    /* Warnings may come first. */
    for (const char *end;
         (end = strchr(output, '\n')) && !memchr(output, '|', (size_t)(end - output));)
        output = end + 1;
    output = read_field(output, status.state, sizeof status.state);
    output = read_field(output, preempted_at, sizeof preempted_at);
    read_field(output, status.reason, sizeof status.reason);
    /* Slurm sets PreemptTime when the grace period begins, while the job is still running. */
    status.preempted = preempted_at[0] >= '0' && preempted_at[0] <= '9';
    return status;
}

double slurm_time_left_parse(const char *output)
{
    const char *value = strstr(output, "left=");
    char text[48];
    double seconds;

    read_field(value ? value + strlen("left=") : "", text, sizeof text);
    if (strcmp(text, "UNLIMITED") == 0)
        return INFINITY;
    if (duration_parse_as(text, (struct duration_style){.pair_unit = 1}, &seconds,
                          &(struct error){""})
        < 0)
        return -1;
    return seconds;
}

int slurm_describe_wait(const struct slurm_status *status, struct error *text)
{
    const char *reason = status->reason;

    if (!strcmp(reason, "PartitionConfig") || !strcmp(reason, "PartitionTimeLimit"))
        return error_set(text,
                         "Slurm would never start the job (%s): it asks for more nodes, CPUs or "
                         "time than its queue has; ask for less, or for another queue",
                         reason);
    error_format(text, "%s", reason);
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (strcmp(reason, waits[i].reason) == 0)
            error_format(text, "%s", waits[i].text);
    if (strcmp(status->state, "CONFIGURING") == 0)
        error_format(text, "its nodes to start up");
    return 0;
}

static bool matches(const struct ending *ending, const struct slurm_status *status,
                    const char *messages)
{
    bool found = ending->reason == REASON_PREEMPTED && status->preempted;

    for (size_t i = 0; i < COUNT_OF(ending->states) && ending->states[i]; i++)
        found = found || strcmp(status->state, ending->states[i]) == 0;
    for (size_t i = 0; i < COUNT_OF(ending->messages) && ending->messages[i]; i++)
        found = found || strstr(messages, ending->messages[i]);
    return found;
}

bool slurm_judge(const char *id, const struct slurm_status *status, const char *messages,
                 struct verdict *verdict)
{
    static const char before_node[] = "Node failure on ";
    const struct ending *ending = endings;
    const char *node = strstr(messages, before_node);

    while (ending < endings + COUNT_OF(endings) && !matches(ending, status, messages))
        ending++;
    if (ending == endings + COUNT_OF(endings))
        return false;
    *verdict = (struct verdict){.reason = ending->reason, .code = ending->code};
    error_format(&verdict->why, "Slurm job %s %s", id, ending->what);
    if (ending->reason == REASON_NODE && node) {
        node += strlen(before_node);
        error_format(&verdict->why, "%s, %.*s", verdict->why.text, (int)strcspn(node, "\n"), node);
    }
    error_format(&verdict->why, "%s; %s", verdict->why.text, ending->advice);
    return true;
}

void slurm_explain_failure(const char *messages, struct error *why)
{
    static const char mark[] = "error: ";
    struct strv lines = {};

    strv_split(&lines, messages, "\n");
    why->text[0] = '\0';
    for (size_t i = 0; i < lines.count; i++) {
        const char *error = strstr(lines.items[i], mark);
        const char *text = error ? error + strlen(mark) : lines.items[i];
        /* Helpers on many nodes say the same thing. */
        if ((error || text_after(text, "gridrun-node: ")) && !strstr(why->text, text))
            error_format(why, "%s%s%s", why->text, why->text[0] ? "; " : "", text);
    }
    if (!why->text[0])
        error_format(why, "%s", lines.count ? lines.items[lines.count - 1] : "it gave no reason");
    strv_clear(&lines);
}
