#include "launcher/tools/job_table.h"

#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/record/saved_job.h"
#include "launcher/tools/table.h"

#include <string.h>
#include <sys/param.h>

enum { ENDED_SHOWN = 20, SITES_SHOWN = 3, COMMAND_WIDTH = 60 };

static int compare_submitted(const void *a, const void *b)
{
    const char *left = json_get_string(*(json_t *const *)a, "submitted");
    const char *right = json_get_string(*(json_t *const *)b, "submitted");

    return strcmp(left ? left : "", right ? right : "");
}

void job_table_sort(json_t *jobs)
{
    size_t count = json_array_size(jobs);
    json_t **sorted = xcalloc(count, sizeof(json_t *));

    for (size_t i = 0; i < count; i++)
        sorted[i] = json_incref(json_array_get(jobs, i));
    qsort(sorted, count, sizeof(json_t *), compare_submitted);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(jobs, i, sorted[i]);
    free(sorted);
}

static json_t *describe_time(const json_t *job)
{
    double started = time_parse(json_get_string(job, "started"));
    double ended = time_parse(json_get_string(job, "ended"));
    long seconds = (long)MAX((ended > 0 ? ended : time_now()) - started, 0);

    if (started <= 0)
        return json_null();
    return json_sprintf("%ld:%02ld:%02ld", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

static json_t *describe_sites(const json_t *status)
{
    const json_t *subjobs = json_object_get(status, "subjobs");
    json_t *seen = json_object();
    struct error list = {""};

    for (size_t i = 0; i < json_array_size(subjobs); i++) {
        const char *site = json_get_string(json_array_get(subjobs, i), "site");
        if (!site || json_object_get(seen, site))
            continue;
        json_object_set_new(seen, site, json_true());
        if (json_object_size(seen) <= SITES_SHOWN)
            error_format(&list, "%s%s%s", list.text, list.text[0] ? "," : "", site);
    }
    if (json_object_size(seen) > SITES_SHOWN)
        error_format(&list, "%s,+%zu", list.text, json_object_size(seen) - SITES_SHOWN);
    json_decref(seen);
    return json_text(list.text);
}

/* In a template, "$$" is one dollar sign. */
static void add_word(struct error *line, const char *template)
{
    bool needs_quotes = !*template || strpbrk(template, " \t\n");
    struct error word = {""};

    for (size_t size = 0; *template && size + 1 < sizeof word.text; template++) {
        if (template[0] == '$' && template[1] == '$')
            template++;
        word.text[size++] = *template;
    }
    error_format(line, needs_quotes ? "%s%s'%s'" : "%s%s%s", line->text, line->text[0] ? " " : "",
                 word.text);
}

static json_t *describe_programs(const struct job *job)
{
    struct error line = {""};

    for (size_t i = 0; i < job->subjob_count; i++) {
        const struct subjob *subjob = &job->subjobs[i];
        if (i > 0 && subjob->appnum == job->subjobs[i - 1].appnum)
            continue;
        if (i > 0)
            add_word(&line, ":");
        add_word(&line, basename(subjob->executable.path));
        for (size_t k = 0; k < MIN(subjob->arguments.count, COMMAND_WIDTH); k++)
            add_word(&line, subjob->arguments.items[k]);
    }
    if (strlen(line.text) > COMMAND_WIDTH) {
        char *cut = line.text + COMMAND_WIDTH - strlen("...");
        while (cut > line.text && (*cut & 0xc0) == 0x80) /* within a character of UTF-8 */
            cut--;
        memcpy(cut, "...", sizeof "...");
    }
    return json_text(line.text);
}

/* From the job itself, which records of every release hold. */
static json_t *describe_command(const char *id)
{
    struct error ignored;
    struct job_record *record = id ? job_record_open(id, &ignored) : nullptr;
    struct saved_job *saved = record ? saved_job_read(record, &ignored) : nullptr;
    json_t *text = saved ? describe_programs(saved->job) : json_null();

    saved_job_destroy(saved);
    job_record_close(record);
    return text;
}

static bool has_ended(const json_t *job)
{
    return json_get_string(job, "ended");
}

static size_t count_left_out(const json_t *jobs)
{
    size_t ended = 0;

    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (has_ended(json_array_get(jobs, i)))
            ended++;
    return ended > ENDED_SHOWN ? ended - ENDED_SHOWN : 0;
}

void job_table_print(json_t *jobs, bool all)
{
    static const struct column columns[] = {{"JOB", "job"},
                                            {"STATE", "state"},
                                            {"EXIT", "exit_code"},
                                            {"REASON", "reason"},
                                            {"SUBMITTED", "submitted"},
                                            {"TIME", "time"},
                                            {"SITES", "sites"},
                                            {"NAME", "name"},
                                            {"COMMAND", "command"},
                                            {}};
    size_t left_out = all ? 0 : count_left_out(jobs), skipped = 0;
    json_t *rows = json_array();

    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        if (skipped < left_out && has_ended(job)) {
            skipped++;
            continue;
        }
        json_object_set_new(job, "time", describe_time(job));
        json_object_set_new(job, "sites", describe_sites(job));
        json_object_set_new(job, "command", describe_command(json_get_string(job, "job")));
        json_array_append(rows, job);
    }
    table_print(columns, rows);
    fflush(stdout);
    if (left_out)
        log_line("--all also shows %zu earlier job%s", left_out, left_out == 1 ? "" : "s");
    json_decref(rows);
}

void job_table_print_site(json_t *jobs)
{
    static const struct column columns[] = {{"JOB", "id"},
                                            {"STATE", "state"},
                                            {"EXIT", "exit_code"},
                                            {"REASON", "reason"},
                                            {"SUBMITTED", "submitted"},
                                            {"TIME", "time"},
                                            {"NAME", "name"},
                                            {}};

    for (size_t i = 0; i < json_array_size(jobs); i++)
        json_object_set_new(json_array_get(jobs, i), "time",
                            describe_time(json_array_get(jobs, i)));
    table_print(columns, jobs);
}
