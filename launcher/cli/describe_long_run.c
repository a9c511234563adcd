#include "launcher/cli/describe_long_run.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "rsl/limit.h"

#include <string.h>

static int check_lead(const char *signal, double limit, struct error *err)
{
    struct warning warning;

    if (!signal || !limit || limit_parse_signal(signal, &warning, err) < 0 || warning.lead < limit)
        return 0;
    return error_set(err,
                     "--signal: the warning would come before the start, as the job has only %s; "
                     "give a shorter time after the @",
                     duration_format(limit).text);
}

static bool lies_within(const char *path, const char *folder)
{
    char *inner = path_simplify(path), *outer = path_simplify(folder);
    bool is_within = path_lies_within(inner, outer);

    free(outer);
    free(inner);
    return is_within;
}

/* Another input there would clash with it, and another output would bring it home however
 * incomplete. Folders that hold it simply leave it out. */
static int check_checkpoint(const struct subjob *subjob, const struct transfer *checkpoint,
                            struct error *err)
{
    bool is_named_again = false;

    if (checkpoint->match)
        return 0;
    if (lies_within(".", checkpoint->near))
        return error_set(err, "the whole folder cannot be the checkpoint; name what the program "
                              "saves, and use --sync for the rest");
    for (size_t i = 0; i < subjob->input_count; i++)
        is_named_again |= lies_within(subjob->inputs[i].near, checkpoint->near);
    for (size_t i = 0; i < subjob->output_count; i++)
        is_named_again |= lies_within(subjob->outputs[i].far.path, checkpoint->far.path);
    if (is_named_again)
        return error_set(err,
                         "%s is a checkpoint, and so is sent and brought home already; name no "
                         "other input or output there",
                         checkpoint->near);
    return 0;
}

static int check_subjob(const struct job *job, const struct subjob *subjob, struct error *err)
{
    for (size_t i = 0; i < subjob->checkpoint_count; i++)
        if (check_checkpoint(subjob, &subjob->checkpoints[i], err) < 0)
            return -1;
    return check_lead(job->long_run.signal, subjob->resources.wall_time, err);
}

int describe_long_run(const struct command *command, struct job *job, struct error *err)
{
    const struct long_run *given = &command->long_run;

    if (given->retries)
        job->long_run.retries = given->retries;
    if (given->grace)
        job->long_run.grace = given->grace;
    if (given->signal)
        replace_text(&job->long_run.signal, xstrdup(given->signal));
    for (size_t i = 0; i < job->subjob_count; i++)
        for (const struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative)
            if (check_subjob(job, choice, err) < 0)
                return -1;
    return check_lead(job->long_run.signal, command->options.timeout, err);
}
