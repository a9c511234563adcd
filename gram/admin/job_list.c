#include "gram/admin/job_list.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gram/root/history.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { NODES_SHOWN = 3, WIDEST_COLUMN = 40 };

struct listing {
    const char *wanted;
    json_t **rows;
    size_t count;
};

static bool is_called(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);

    return strncmp(name, wanted, length) == 0 && (!name[length] || name[length] == '.');
}

static const char *state_of(const struct quota_entry *entry)
{
    if (entry->ended > 0)
        return entry->status ? "failed" : "done";
    return entry->running ? "running" : "pending";
}

static void add_row(void *context, const struct quota_entry *entry, bool is_alive)
{
    struct listing *listing = context;
    bool has_ended = entry->ended > 0;
    struct strv nodes = {};

    if ((!is_alive && !has_ended) || (listing->wanted && !is_called(entry->job, listing->wanted)))
        return;
    strv_split(&nodes, entry->nodes, ",");
    *ARRAY_APPEND(listing->rows, listing->count) = json_pack(
        "{so so ss sI ss so so so so sI so so?}", "id", json_text(entry->job), "account",
        json_text(entry->account), "state", state_of(entry), "ranks", (json_int_t)entry->ranks,
        "submitted", time_format(entry->submitted).text, "subject", json_text(entry->subject),
        "name", json_text(*entry->name ? entry->name : nullptr), "program",
        json_text(*entry->program ? entry->program : nullptr), "nodes", json_strv(&nodes),
        "node_count", (json_int_t)entry->node_count, "ended",
        json_text(has_ended ? time_format(entry->ended).text : nullptr), "exit_code",
        has_ended ? json_integer(entry->status) : nullptr);
    strv_clear(&nodes);
}

static int by_submission(const void *a, const void *b)
{
    return strcmp(json_get_string(*(json_t *const *)a, "submitted"),
                  json_get_string(*(json_t *const *)b, "submitted"));
}

json_t *job_list_find(const struct agent_config *config, const char *wanted, bool with_ended,
                      struct error *err)
{
    struct listing listing = {.wanted = wanted};
    bool is_read = (!with_ended || history_visit(config, add_row, &listing, err) == 0)
                   && quota_visit(config, wanted ? wanted : "", add_row, &listing, err) == 0;
    json_t *jobs = is_read ? json_array() : nullptr;

    if (listing.count)
        qsort(listing.rows, listing.count, sizeof(json_t *), by_submission);
    for (size_t i = 0; i < listing.count; i++)
        json_array_append_new(jobs, listing.rows[i]);
    free(listing.rows);
    return jobs;
}

/* Users chose these texts, and they go to the administrator's terminal. */
static void add_cell(struct strv *cells, const char *text)
{
    char *cell = xstrdup(text && *text ? text : "-");

    for (unsigned char *at = (unsigned char *)cell; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
    strv_take(cells, cell);
}

static void add_nodes(struct strv *cells, const json_t *job)
{
    const json_t *nodes = json_object_get(job, "nodes");
    size_t shown = MIN(json_array_size(nodes), NODES_SHOWN);
    long others = json_get_integer(job, "node_count") - (long)shown;
    struct error text = {};

    for (size_t i = 0; i < shown; i++)
        error_format(&text, "%s%s%s", text.text, i ? "," : "",
                     json_string_value(json_array_get(nodes, i)));
    if (others > 0)
        error_format(&text, "%s,+%ld", text.text, others);
    add_cell(cells, text.text);
}

static void add_cells(struct strv *cells, const json_t *job)
{
    const char *state = json_get_string(job, "state");
    long status = json_get_integer(job, "exit_code");

    add_cell(cells, json_get_string(job, "id"));
    add_cell(cells, json_get_string(job, "account"));
    strv_take(cells, status ? xasprintf("%s:%ld", state, status) : xstrdup(state));
    strv_take(cells, xasprintf("%ld", json_get_integer(job, "ranks")));
    strv_take(cells, xasprintf("%.19sZ", json_get_string(job, "submitted")));
    add_cell(cells, json_get_string(job, "name"));
    add_cell(cells, json_get_string(job, "program"));
    add_nodes(cells, job);
    add_cell(cells, json_get_string(job, "subject"));
}

void job_list_print(const json_t *jobs)
{
    static const char *const headings[] = {"JOB",  "ACCOUNT", "STATE", "RANKS",  "SUBMITTED",
                                           "NAME", "PROGRAM", "NODES", "SUBJECT"};
    enum { COLUMNS = COUNT_OF(headings) };
    size_t widths[COLUMNS] = {};
    struct strv cells = {};

    for (size_t i = 0; i < COLUMNS; i++)
        strv_add(&cells, headings[i]);
    for (size_t i = 0; i < json_array_size(jobs); i++)
        add_cells(&cells, json_array_get(jobs, i));
    for (size_t i = 0; i < cells.count; i++)
        widths[i % COLUMNS] = MAX(widths[i % COLUMNS], MIN(strlen(cells.items[i]), WIDEST_COLUMN));
    for (size_t i = 0; i < cells.count; i++) {
        if (i % COLUMNS == COLUMNS - 1)
            puts(cells.items[i]);
        else
            printf("%-*s  ", (int)widths[i % COLUMNS], cells.items[i]);
    }
    strv_clear(&cells);
}
