/* gridstat: how the user's jobs stand. */
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "launcher/record/job_lookup.h"
#include "launcher/tools/follow_job.h"
#include "launcher/tools/job_table.h"
#include "launcher/tools/site_client.h"
#include "launcher/tools/table.h"
#include "launcher/tools/tool.h"

#include <string.h>

static const char usage[] =
    "usage: gridstat [--all] [--json]\n"
    "       gridstat [--json] [--wait] JOB...\n"
    "       gridstat --brief JOB...\n"
    "       gridstat --site CONTACT [--json] [JOB...]\n"
    "List your jobs, or the sub-jobs of these jobs.\n"
    "A JOB is an id, the start of one, or a name, which means the newest job of that name.\n"
    "\n"
    "  --all           list every job, not only the running ones and the last 20 others\n"
    "  --json          print each job's report so far\n"
    "  --wait          wait for the jobs to end, and exit as the first that failed did\n"
    "  --brief         print running, success or failed\n"
    "  --site CONTACT  ask that site, which needs no record on this host\n"
    "  --help          print this and exit\n"
    "  --version       print the version and exit\n";

/* How long a job that had lost its coordinator gets to hear from its sites. */
static const double CATCH_UP_SECONDS = 8;

struct stat_request {
    bool all, json, wait, brief;
    const char *site;
    struct strv ids;
};

static void print_json(const json_t *json)
{
    json_dumpf(json, stdout, JSON_INDENT(1));
    putchar('\n');
}

/* Takes the reference. */
static void print_jobs(const struct stat_request *request, json_t *jobs)
{
    job_table_sort(jobs);
    if (request->json)
        print_json(jobs);
    else if (request->site)
        job_table_print_site(jobs);
    else
        job_table_print(jobs, request->all);
    json_decref(jobs);
}

/* Add to `wanted`, as a key, what the site's ids for that job start with. */
static int find_at_site(const struct stat_request *request, const json_t *all, const char *word,
                        json_t *wanted)
{
    const char *id;
    struct error err;

    error_format(&err, "site %s has no job %s of yours", request->site, word);
    if (job_lookup_among(all, "id", word, &id, &err) <= 0)
        return tool_fail(&err);
    json_object_setn_new(wanted, id, strcspn(id, "."), json_true());
    return 0;
}

/* If a job lost its manager, the site works out how it ended only when asked about that job. */
static json_t *settle(struct site_client *client, json_t *job)
{
    const char *state = json_get_string(job, "state");
    struct error ignored;

    if (!state || strcmp(state, "unknown") != 0)
        return job;
    char *path = xasprintf("/v1/jobs/%s", json_get_string(job, "id"));
    json_t *settled = site_client_ask(client, "GET", path, nullptr, &ignored);
    json_object_update_existing(job, settled);
    json_decref(settled);
    free(path);
    return job;
}

static int print_site_jobs(const struct stat_request *request, struct site_client *client,
                           const json_t *all)
{
    json_t *chosen = json_array(), *wanted = json_object();
    int status = 0;

    for (size_t i = 0; i < request->ids.count; i++)
        status |= find_at_site(request, all, request->ids.items[i], wanted);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *id = json_get_string(json_array_get(all, i), "id");
        if (!request->ids.count || (id && json_object_getn(wanted, id, strcspn(id, "."))))
            json_array_append(chosen, settle(client, json_array_get(all, i)));
    }
    print_jobs(request, chosen);
    json_decref(wanted);
    return status;
}

static int ask_site(const struct stat_request *request)
{
    struct event_base *loop = loop_create();
    struct error err;
    struct site_client *client = site_client_open(loop, request->site, &err);
    json_t *answer = client ? site_client_ask(client, "GET", "/v1/jobs", nullptr, &err) : nullptr;
    int status = answer ? print_site_jobs(request, client, json_object_get(answer, "jobs"))
                        : tool_fail(&err);

    json_decref(answer);
    site_client_destroy(client);
    event_base_free(loop);
    return status;
}

static void print_subjobs(const struct watch *watches, size_t count)
{
    static const struct column columns[] = {
        {"JOB", "job"},     {"SUBJOB", "index"},        {"SITE", "site"},       {"RANKS", "count"},
        {"STATE", "state"}, {"WAITING", "waiting_for"}, {"WORKDIR", "workdir"}, {}};
    json_t *rows = json_array();

    for (size_t i = 0; i < count; i++) {
        json_t *subjobs = json_object_get(watches[i].status, "subjobs");
        for (size_t k = 0; k < json_array_size(subjobs); k++)
            json_object_set_new(json_array_get(subjobs, k), "job",
                                json_string(watches[i].record->id));
        json_array_extend(rows, subjobs);
    }
    table_print(columns, rows);
    json_decref(rows);
}

static int print_report(const struct watch *watch)
{
    struct error err;
    json_t *report = job_record_read(watch->record, JOB_RECORD_REPORT, &err);

    if (!report)
        return tool_fail(&err);
    /* After a full disk, the status may be newer than the report. */
    json_object_update_existing(report, watch->status);
    print_json(report);
    json_decref(report);
    return 0;
}

static const char *brief_state(const struct watch *watch)
{
    bool files_are_coming = json_get_flag(watch->status, "lacks_files") && !watch->is_concluded;

    if (!watch_has_ended(watch) || files_are_coming)
        return "running";
    return watch_exit_status(watch) ? "failed" : "success";
}

static int print_named(const struct stat_request *request, const struct watch *watches,
                       size_t count)
{
    int status = 0;

    for (size_t i = 0; i < count; i++) {
        if (request->brief)
            puts(brief_state(&watches[i]));
        else if (request->json)
            status |= print_report(&watches[i]);
    }
    if (count && !request->brief && !request->json && !request->wait)
        print_subjobs(watches, count);
    return status;
}

static void print_all(const struct stat_request *request, const struct watch *watches, size_t count)
{
    json_t *jobs = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append(jobs, watches[i].status);
    print_jobs(request, jobs);
}

static int wait_for(struct watch *watch)
{
    struct error err;
    int result;

    while ((result = watch_poll(watch, &err)) == 0)
        watch_pause(watch);
    return result < 0 ? tool_fail(&err) : watch_conclude(watch);
}

static int follow(const struct stat_request *request, struct watch *watches, size_t count,
                  bool named)
{
    int status = 0;

    if (!request->wait)
        watch_settle(watches, count, false, CATCH_UP_SECONDS);
    for (size_t i = 0; i < count; i++) {
        int own = request->wait ? wait_for(&watches[i]) : 0;
        status = status ? status : own;
        if (request->wait)
            continue;
        if (named && !request->json)
            watch_conclude(&watches[i]);
        else if (named || !job_record_status_is_final(watches[i].status))
            watch_warn(&watches[i]);
    }
    if (!named)
        print_all(request, watches, count);
    int printed = named ? print_named(request, watches, count) : 0;
    return status ? status : printed;
}

static int read_records(struct stat_request *request)
{
    bool named = request->ids.count > 0;
    struct error err;
    size_t count = 0;
    int status = 0;

    if (!named)
        job_record_list(&request->ids);
    struct watch *watches = xcalloc(request->ids.count, sizeof *watches);
    for (size_t i = 0; i < request->ids.count; i++) {
        const char *word = request->ids.items[i];
        if ((named ? watch_open(&watches[count], word, &err)
                   : watch_open_id(&watches[count], word, &err))
            == 0) {
            watches[count++].completes = true;
            continue;
        }
        /* A folder with no status is a job that is being submitted, or never was. */
        if (named || watches[count].record)
            status = tool_fail(&err);
        watch_clear(&watches[count]);
    }
    int followed = follow(request, watches, count, named);
    while (count)
        watch_clear(&watches[--count]);
    free(watches);
    return status ? status : followed;
}

int main(int, char **argv)
{
    static const struct option_spec known[] = {{.name = "all"},
                                               {.name = "json"},
                                               {.name = "wait"},
                                               {.name = "brief"},
                                               {.name = "site", .value = "SITE"},
                                               {}};
    const struct invocation *call = tool_begin(argv, known, usage);
    struct stat_request request = {.all = option_value(call, "all"),
                                   .json = option_value(call, "json"),
                                   .wait = option_value(call, "wait"),
                                   .brief = option_value(call, "brief"),
                                   .site = option_value(call, "site")};

    if ((request.brief || request.wait) && (!call->operand_count || request.site))
        tool_refuse("--brief and --wait need a job that was submitted from this host");
    if (request.brief && request.json)
        tool_refuse("give either --brief or --json");
    strv_add_all(&request.ids, call->operands);
    int status = request.site ? ask_site(&request) : read_records(&request);
    strv_clear(&request.ids);
    return status;
}
