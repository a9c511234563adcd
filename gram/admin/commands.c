#include "gram/admin/commands.h"

#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/units.h"
#include "gram/admin/job_list.h"
#include "gram/root/registry.h"
#include "gram/spool/drain.h"
#include "proxy/tools/gridadmin.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CANCEL_SECONDS = 30, CANCEL_PAUSE_US = 20000 };

static int list_jobs(const struct agent_config *config, const struct invocation *call,
                     struct error *err)
{
    json_t *jobs = job_list_find(config, nullptr, option_value(call, "all"), err);
    struct error drained;

    if (!jobs)
        return -1;
    if (option_value(call, "json")) {
        json_dumpf(jobs, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        job_list_print(jobs);
    }
    json_decref(jobs);
    if (drain_check(config, &drained) < 0)
        log_line("site %s is drained; gridadmin resume lets it take jobs again", config->name);
    return 0;
}

static int await_end(const struct agent_config *config, const char *wanted, struct error *err)
{
    const double give_up_at = time_monotonic() + CANCEL_SECONDS;

    for (;; usleep(CANCEL_PAUSE_US)) {
        json_t *jobs = job_list_find(config, wanted, false, err);
        int result = jobs ? 0 : -1;
        size_t left = json_array_size(jobs);
        json_decref(jobs);
        if (!left)
            return result;
        if (time_monotonic() > give_up_at)
            return error_set(err,
                             "job %s was told to end %d seconds ago, and has not; look at the "
                             "processes of its account",
                             wanted, CANCEL_SECONDS);
    }
}

static int cancel_job(const struct agent_config *config, const struct invocation *call,
                      struct error *err)
{
    const char *wanted = call->operands[0];
    json_t *jobs = job_list_find(config, wanted, false, err);
    char *registry = registry_folder(config);
    size_t count = json_array_size(jobs);

    for (size_t i = 0; i < count; i++)
        registry_cancel(registry, json_get_string(json_array_get(jobs, i), "id"));
    if (jobs && !count)
        error_format(err, "site %s has no job %s that has not ended; see gridadmin jobs",
                     config->name, wanted);
    free(registry);
    json_decref(jobs);
    return count ? await_end(config, wanted, err) : -1;
}

static int drain(const struct agent_config *config, const struct invocation *call,
                 struct error *err)
{
    if (drain_begin(config, option_value(call, "reason"), err) < 0)
        return -1;
    log_line("site %s takes no new jobs until gridadmin resume; running ones go on", config->name);
    return 0;
}

static int resume(const struct agent_config *config, const struct invocation *, struct error *err)
{
    return drain_end(config, err);
}

static int with_config(int (*act)(const struct agent_config *config, const struct invocation *call,
                                  struct error *err),
                       const struct invocation *call, struct error *err)
{
    struct agent_config *config = agent_config_load(option_config(call), err);
    int result = config ? act(config, call, err) : -1;

    agent_config_destroy(config);
    return result;
}

static int run_jobs(const struct invocation *call, struct error *err)
{
    return with_config(list_jobs, call, err);
}

static int run_cancel(const struct invocation *call, struct error *err)
{
    return with_config(cancel_job, call, err);
}

static int run_drain(const struct invocation *call, struct error *err)
{
    return with_config(drain, call, err);
}

static int run_resume(const struct invocation *call, struct error *err)
{
    return with_config(resume, call, err);
}

static const struct option_spec config_only[] = {CONFIG_OPTION, {}};

static const struct option_spec jobs_options[] = {
    CONFIG_OPTION,
    {.name = "all", .help = "also list jobs that have ended"},
    {.name = "json", .help = "print JSON instead of a table"},
    {},
};

static const struct option_spec drain_options[] = {
    CONFIG_OPTION,
    {.name = "reason", .value = "TEXT", .help = "what users who are refused are told"},
    {},
};

const struct subcommand jobs_command = {
    .name = "jobs",
    .operands = "",
    .summary = "List every user's jobs at this site.",
    .options = jobs_options,
    .run = run_jobs,
};

const struct subcommand cancel_command = {
    .name = "cancel",
    .operands = "JOB",
    .summary = "End a job, here and at its other sites, and wait until it has ended here.",
    .min_operands = 1,
    .max_operands = 1,
    .options = config_only,
    .run = run_cancel,
};

const struct subcommand drain_command = {
    .name = "drain",
    .operands = "",
    .summary = "Refuse new jobs, and let those that are here finish.",
    .options = drain_options,
    .run = run_drain,
};

const struct subcommand resume_command = {
    .name = "resume",
    .operands = "",
    .summary = "Take new jobs again.",
    .options = config_only,
    .run = run_resume,
};
