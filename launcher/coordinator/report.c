#include "launcher/coordinator/report.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/site/site.h"
#include "protocol/mpi_mode.h"

#include <sys/stat.h>
#include <unistd.h>

struct pair {
    uint32_t from, to;
    json_int_t messages, bytes;
};

struct report {
    bool wanted;
    struct site *const *sites; /* nullptr if the job was refused here */
    double submitted, started;
    json_t *earlier;
    struct pair *pairs;
    size_t pair_count;
};

struct rank_table {
    const struct ranking *ranking;
    const char **nodes; /* by rank */
};

struct report *report_create(bool wanted)
{
    struct report *report = xcalloc(1, sizeof *report);

    *report = (struct report){.wanted = wanted, .submitted = time_now()};
    return report;
}

double report_submitted(const struct report *report)
{
    double earlier = time_parse(json_get_string(report->earlier, "submitted"));

    return earlier ? earlier : report->submitted;
}

void report_set_sites(struct report *report, struct site *const *sites)
{
    report->sites = sites;
}

void report_note_start(struct report *report, double time)
{
    report->started = time;
}

void report_resume(struct report *report, json_t *earlier)
{
    report->earlier = json_incref(earlier);
}

void report_add_traffic(struct report *report, uint32_t rank, const struct traffic *traffic)
{
    for (size_t i = 0; report->wanted && i < traffic->count; i++) {
        const struct traffic_pair *sent = &traffic->sent[i];
        *ARRAY_APPEND(report->pairs, report->pair_count) =
            (struct pair){rank, sent->to, (json_int_t)sent->messages, (json_int_t)sent->bytes};
    }
}

static json_t *json_time(const struct report *report, const char *key, double time)
{
    const char *earlier = json_get_string(report->earlier, key);

    return earlier ? json_string(earlier)
           : time  ? json_string(time_format(time).text)
                   : json_null();
}

static json_t *describe_job(const struct report *report, const char *id, const char *name,
                            const struct failure *ending)
{
    json_t *started = json_time(report, "started", report->started);
    json_t *job =
        json_pack("{si ss? so ss sn sn sn so so so s[] s[] s[] s[] s[] s[]}", "version",
                  REPORT_VERSION, "job", id, "name", json_text(name), "state",
                  json_is_null(started) ? "pending" : "running", "exit_code", "reason", "error",
                  "submitted", json_time(report, "submitted", report->submitted), "started",
                  started, "ended", json_time(report, "ended", ending ? time_now() : 0), "subjobs",
                  "ranks", "pairs", "relays", "links", "missing");

    if (ending)
        json_object_update_new(job, failure_to_json(ending));
    json_object_update_new(job, json_pack("{si s[]}", "attempts", 0, "earlier"));
    json_object_set_new(job, "mpi", json_null());
    json_object_set_new(job, "error_site", json_text(ending ? ending->site : nullptr));
    json_object_set_new(job, "error_cause", json_text(ending ? failure_cause(ending) : nullptr));
    return job;
}

static bool subjob_succeeded(const struct run *run, const struct ranking *ranking, size_t index)
{
    const struct ranked_subjob *ranked = &ranking->subjobs[index];

    if (run->job->dry_run || !ranked->included)
        return ranked->included && !run->state->first.message;
    for (uint32_t i = 0; i < run->plan.subjobs[index].count; i++)
        if (run->state->exit_codes[ranked->first_rank + i] != 0)
            return false;
    return !run->state->fatal;
}

static const char *subjob_state(const struct run *run, const struct ranking *ranking, size_t index,
                                bool ended)
{
    if (!ended && !job_state_site_is_over(run->state, run->plan.subjobs[index].site))
        return run->state->release ? "running" : "pending";
    return subjob_succeeded(run, ranking, index) ? "done" : "failed";
}

static json_int_t staged_bytes(const struct report *report, const struct site *site, size_t index)
{
    const json_t *earlier = json_array_get(json_object_get(report->earlier, "subjobs"), index);

    return json_get_integer(earlier, "staged_bytes")
           + (json_int_t)(site ? site_staged_bytes(site, index) : 0);
}

static json_t *describe_subjob(const struct report *report, const struct run *run,
                               const struct ranking *ranking, size_t index, bool ended)
{
    const struct plan_subjob *subjob = &run->plan.subjobs[index];
    const struct ranked_subjob *ranked = &ranking->subjobs[index];
    const struct site *site = report->sites ? report->sites[subjob->site] : nullptr;
    const char *contact = run->plan.sites[subjob->site].contact;
    const struct site_state *known = &run->state->sites[subjob->site];
    const struct event_waiting waiting =
        known->waiting ? *known->waiting : (struct event_waiting){};
    char *workdir = known->ready ? json_get_bytes_at(known->ready->workdirs, index) : nullptr;
    json_t *json =
        json_pack("{sI so so so si ss ss? ss? so sI}", "index", (json_int_t)index, "site",
                  json_text(site ? site_name(site) : contact), "contact", json_text(contact),
                  "first_rank", ranked->included ? json_integer(ranked->first_rank) : json_null(),
                  "count", subjob->count, "state", subjob_state(run, ranking, index, ended),
                  "waiting_for", site && !ended ? site_waiting_for(site) : waiting.waiting_for,
                  "scheduler_id", waiting.scheduler_id, "workdir", json_text(workdir),
                  "staged_bytes", staged_bytes(report, site, index));

    json_object_set_new(json, "mpi", json_text(mpi_mode_name_library(run->state, index)));
    json_object_set_new(json, "idle_seconds",
                        known->done ? json_real(known->done->idle_seconds) : json_null());
    free(workdir);
    return json;
}

/* Until a sub-job's site has checked in, use what the earlier coordinator's report says of it. */
static void recall_subjob(const struct report *report, const struct run *run, size_t index,
                          json_t *subjob)
{
    static const char *const keys[] = {"site", "scheduler_id", "workdir", "mpi"};
    const json_t *earlier = json_array_get(json_object_get(report->earlier, "subjobs"), index);

    if (!earlier || run->state->sites[run->plan.subjobs[index].site].ready)
        return;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_get_string(earlier, keys[i]))
            json_object_set(subjob, keys[i], json_object_get(earlier, keys[i]));
    if (run->is_completing)
        json_object_set(subjob, "state", json_object_get(earlier, "state"));
}

static void add_missing(json_t *list, json_t *messages)
{
    const char *key;
    json_t *message;

    json_object_foreach (messages, key, message)
        json_array_append(list, message);
}

static void note_nodes(void *context, const struct placement_run *placed)
{
    struct rank_table *table = context;
    const struct ranked_subjob *subjob = &table->ranking->subjobs[placed->subjob];

    for (uint32_t i = 0; subjob->included && i < placed->count; i++)
        table->nodes[subjob->first_rank + placed->offset + i] = placed->node_name;
}

static void add_ranks(json_t *list, const struct report *report, const struct run *run,
                      const struct ranking *ranking)
{
    struct rank_table table = {ranking, xcalloc(ranking->rank_count, sizeof(char *))};

    job_state_visit_placement(run->state, note_nodes, &table);
    for (uint32_t rank = 0; report->sites && rank < ranking->rank_count; rank++) {
        int code = run->state->exit_codes[rank];
        json_array_append_new(list,
                              json_pack("{si so ss? so}", "rank", rank, "site",
                                        json_text(site_name(report->sites[ranking->site_of[rank]])),
                                        "node", table.nodes[rank], "exit_code",
                                        code < 0 ? json_null() : json_integer(code)));
    }
    free(table.nodes);
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;

    return a->from != b->from ? (a->from > b->from) - (a->from < b->from)
                              : (a->to > b->to) - (a->to < b->to);
}

static void add_pairs(json_t *list, const struct report *report, const struct run *run,
                      const struct ranking *ranking)
{
    if (report->pair_count)
        qsort(report->pairs, report->pair_count, sizeof *report->pairs, compare_pairs);
    for (size_t i = 0; i < report->pair_count; i++) {
        const struct pair *pair = &report->pairs[i];
        if (pair->from >= ranking->rank_count || pair->to >= ranking->rank_count)
            continue;
        bool routed = ranking->site_of[pair->from] != ranking->site_of[pair->to]
                      || (run->plan.route_tcp && pair->from != pair->to);
        json_array_append_new(list, json_pack("{si si ss sI sI}", "from", pair->from, "to",
                                              pair->to, "route", routed ? "tcp" : "vendor",
                                              "messages", pair->messages, "bytes", pair->bytes));
    }
}

static json_t *name_member(const struct run *run, size_t member)
{
    return json_text(member < run->plan.site_count
                         ? job_state_site_name(run->state, (unsigned)member)
                         : "submit host");
}

static void add_relays(json_t *list, const struct run *run, unsigned from)
{
    const struct event_done *done = run->state->sites[from].done;

    for (size_t i = 0; done && i < done->relay_count; i++) {
        const struct relayed *relayed = &done->relays[i];
        json_t *through = json_array();
        for (size_t k = 0; k < relayed->through_count; k++)
            json_array_append_new(through, name_member(run, relayed->through[k].value));
        json_array_append_new(list, json_pack("{so so so sI}", "from", name_member(run, from), "to",
                                              name_member(run, relayed->site), "through", through,
                                              "bytes", (json_int_t)relayed->bytes));
    }
}

static void add_links(json_t *list, const struct run *run, unsigned from)
{
    const struct event_done *done = run->state->sites[from].done;

    for (size_t i = 0; done && i < done->link_count; i++) {
        const struct link_use *link = &done->links[i];
        json_array_append_new(
            list,
            json_pack("{so so so sI sI sI}", "from", name_member(run, from), "to",
                      name_member(run, link->member), "round_trip_ms",
                      link->round_trip_us ? json_real(link->round_trip_us / 1000.0) : json_null(),
                      "streams", (json_int_t)link->streams, "bytes", (json_int_t)link->bytes,
                      "wire_bytes", (json_int_t)link->wire_bytes));
    }
}

/* Takes the reference. */
static int save(json_t *json, const char *path, struct error *err)
{
    mode_t mask = umask(0);

    umask(mask);
    int result = json_write_file(path, json, DEFFILEMODE & ~mask, err);
    json_decref(json);
    return result;
}

json_t *report_describe(const struct report *report, const struct run *run,
                        const struct failure *ending)
{
    struct ranking *ranking = ranking_create(&run->plan, run->state->release);
    json_t *json = describe_job(report, run->plan.id, run->job->name, ending);

    json_object_set_new(json, "attempts", json_integer(run->plan.attempt + 1));
    json_array_extend(json_object_get(json, "earlier"), run->earlier_attempts);
    if (run->plan.attempt && !ending && !run->state->release)
        json_object_set_new(json, "state", json_string("pending"));
    for (size_t i = 0; i < run->plan.subjob_count; i++) {
        json_t *subjob = describe_subjob(report, run, ranking, i, ending);
        recall_subjob(report, run, i, subjob);
        json_array_append_new(json_object_get(json, "subjobs"), subjob);
    }
    if (run->state->release)
        json_object_set_new(
            json, "mpi",
            json_string(mpi_mode_has_carried(run->state, ranking) ? "carried" : "direct"));
    add_missing(json_object_get(json, "missing"), run->missing);
    add_missing(json_object_get(json, "missing"), run->lost);
    add_ranks(json_object_get(json, "ranks"), report, run, ranking);
    add_pairs(json_object_get(json, "pairs"), report, run, ranking);
    for (unsigned site = 0; site < run->plan.site_count; site++) {
        add_relays(json_object_get(json, "relays"), run, site);
        add_links(json_object_get(json, "links"), run, site);
    }
    ranking_destroy(ranking);
    return json;
}

int report_write(const struct report *report, const struct run *run, const struct failure *ending,
                 const char *path, struct error *err)
{
    return save(report_describe(report, run, ending), path, err);
}

int report_write_refusal(const char *path, const char *why, struct error *err)
{
    struct failure failure = {.reason = REASON_USAGE, .code = EXIT_GRIDRUN, .message = (char *)why};

    return save(describe_job(&(struct report){}, nullptr, nullptr, &failure), path, err);
}

void report_destroy(struct report *report)
{
    if (!report)
        return;
    json_decref(report->earlier);
    free(report->pairs);
    free(report);
}
