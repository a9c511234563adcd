#include "gram/admin/commands.h"

#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gram/root/quota.h"
#include "gram/root/registry.h"
#include "gram/spool/drain.h"
#include "proxy/tools/gridadmin.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CANCEL_SECONDS = 30, CANCEL_PAUSE_US = 20000 };

struct listing {
    const char *wanted; /* a job's id or its name at the site; nullptr for all */
    json_t **rows;
    size_t count;
};

static bool is_called(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);

    return strncmp(name, wanted, length) == 0 && (!name[length] || name[length] == '.');
}

static void add_row(void *context, const struct quota_entry *entry, bool is_alive)
{
    struct listing *listing = context;

    if (!is_alive || (listing->wanted && !is_called(entry->job, listing->wanted)))
        return;
    *ARRAY_APPEND(listing->rows, listing->count) = json_pack(
        "{so so ss sI ss so}", "id", json_text(entry->job), "account", json_text(entry->account),
        "state", entry->running ? "running" : "pending", "ranks", (json_int_t)entry->ranks,
        "submitted", time_format(entry->submitted).text, "subject", json_text(entry->subject));
}

static int by_submission(const void *a, const void *b)
{
    return strcmp(json_get_string(*(json_t *const *)a, "submitted"),
                  json_get_string(*(json_t *const *)b, "submitted"));
}

/* An array, oldest first, or nullptr with `err` set. */
static json_t *find_jobs(const struct agent_config *config, const char *wanted, struct error *err)
{
    struct listing listing = {.wanted = wanted};
    json_t *jobs = quota_visit(config, wanted ? wanted : "", add_row, &listing, err) == 0
                       ? json_array()
                       : nullptr;

    if (listing.count)
        qsort(listing.rows, listing.count, sizeof(json_t *), by_submission);
    for (size_t i = 0; i < listing.count; i++)
        json_array_append_new(jobs, listing.rows[i]);
    free(listing.rows);
    return jobs;
}

static void print_table(const json_t *jobs)
{
    printf("%-14s %-12s %-8s %6s  %-20s  %s\n", "JOB", "ACCOUNT", "STATE", "RANKS", "SUBMITTED",
           "SUBJECT");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        printf("%-14s %-12s %-8s %6ld  %.19sZ  %s\n", json_get_string(job, "id"),
               json_get_string(job, "account"), json_get_string(job, "state"),
               json_get_integer(job, "ranks"), json_get_string(job, "submitted"),
               json_get_string(job, "subject"));
    }
}

static int list_jobs(const struct agent_config *config, const struct invocation *call,
                     struct error *err)
{
    json_t *jobs = find_jobs(config, nullptr, err);
    struct error drained;

    if (!jobs)
        return -1;
    if (option_value(call, "json")) {
        json_dumpf(jobs, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        print_table(jobs);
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
        json_t *jobs = find_jobs(config, wanted, err);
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
    json_t *jobs = find_jobs(config, wanted, err);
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
    struct agent_config *config = agent_config_load(option_value(call, "config"), err);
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
    .summary = "List every user's jobs at this site that have not ended.",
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
