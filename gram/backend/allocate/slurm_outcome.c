#include "gram/backend/allocate/slurm_outcome.h"

#include "common/util/memory.h"

#include <fnmatch.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <time.h>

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

/* Empty where squeue did not say. */
struct slurm_status {
    char state[48], preempted_at[48], start[48], time_left[48], reason[208];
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

static struct slurm_status parse(const char *output)
{
    struct slurm_status status = {};

    /* Warnings, or a cluster's name, may come first. */
    for (const char *end;
         (end = strchr(output, '\n')) && !memchr(output, '|', (size_t)(end - output));)
        output = end + 1;
    output = read_field(output, status.state, sizeof status.state);
    output = read_field(output, status.preempted_at, sizeof status.preempted_at);
    output = read_field(output, status.start, sizeof status.start);
    output = read_field(output, status.time_left, sizeof status.time_left);
    read_field(output, status.reason, sizeof status.reason);
    return status;
}

double slurm_read_duration(const char *text)
{
    char *word = xstrndup(text, strcspn(text, " \n"));
    double seconds = INFINITY;

    if (strcmp(word, "UNLIMITED") != 0 && strcmp(word, "infinite") != 0
        && duration_parse_as(word, (struct duration_style){.pair_unit = 1}, &seconds,
                             &(struct error){})
               < 0)
        seconds = -1;
    free(word);
    return seconds;
}

double slurm_read_time(const char *text)
{
    struct tm local = {.tm_isdst = -1};

    return strptime(text, "%Y-%m-%dT%T", &local) ? (double)mktime(&local) : 0;
}

/* Limits on one job, as opposed to those on all of a user's or a group's jobs together. */
static bool is_hopeless(const char *reason)
{
    static const char *const patterns[] = {
        "PartitionConfig", "Partition*Limit", "*Max*PerJob*",   "*Max*PerNode*",
        "QOSMin*",         "*NotAllowed",     "BadConstraints", "DependencyNeverSatisfied"};

    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], reason, 0) == 0)
            return true;
    return false;
}

static void describe_wait(const struct slurm_status *slurm, struct queue_status *status)
{
    status->state = is_hopeless(slurm->reason) ? QUEUE_HOPELESS : QUEUE_WAITING;
    status->forecast = slurm_read_time(slurm->start);
    error_format(&status->reason, "%s", slurm->reason);
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (strcmp(slurm->reason, waits[i].reason) == 0)
            error_format(&status->reason, "%s", waits[i].text);
    if (strcmp(slurm->state, "CONFIGURING") == 0)
        error_format(&status->reason, "its nodes to start up");
}

static bool has_ended(const char *state)
{
    for (const struct ending *ending = endings; ending < endings + COUNT_OF(endings); ending++)
        for (size_t i = 0; i < COUNT_OF(ending->states) && ending->states[i]; i++)
            if (strcmp(state, ending->states[i]) == 0)
                return true;
    return strcmp(state, "COMPLETED") == 0 || strcmp(state, "FAILED") == 0;
}

void slurm_read_status(const char *output, struct queue_status *status)
{
    const struct slurm_status slurm = parse(output);

    if (strcmp(slurm.state, "PENDING") == 0 || strcmp(slurm.state, "CONFIGURING") == 0) {
        describe_wait(&slurm, status);
    } else if (strcmp(slurm.state, "RUNNING") == 0) {
        status->state = QUEUE_RUNNING;
        status->time_left = slurm_read_duration(slurm.time_left);
    } else if (strcmp(slurm.state, "COMPLETING") == 0) {
        status->state = QUEUE_ENDING;
    } else if (has_ended(slurm.state) || strstr(output, "Invalid job id")) {
        status->state = QUEUE_GONE;
    }
}

static bool matches(const struct ending *ending, const struct slurm_status *status,
                    const char *messages)
{
    /* Slurm sets PreemptTime when the grace period begins, while the job is still running. */
    bool found = ending->reason == REASON_PREEMPTED && slurm_read_time(status->preempted_at);

    for (size_t i = 0; i < COUNT_OF(ending->states) && ending->states[i]; i++)
        found = found || strcmp(status->state, ending->states[i]) == 0;
    for (size_t i = 0; i < COUNT_OF(ending->messages) && ending->messages[i]; i++)
        found = found || strstr(messages, ending->messages[i]);
    return found;
}

bool slurm_judge(const char *id, const char *output, const char *messages, struct verdict *verdict)
{
    static const char before_node[] = "Node failure on ";
    const struct slurm_status status = parse(output);
    const struct ending *ending = endings;
    const char *node = strstr(messages, before_node);

    while (ending < endings + COUNT_OF(endings) && !matches(ending, &status, messages))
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
