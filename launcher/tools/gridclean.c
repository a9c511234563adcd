/* gridclean: remove ended jobs' records, and their folders at the sites. */
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/output/output_copy.h"
#include "launcher/record/job_lookup.h"
#include "launcher/record/receipts.h"
#include "launcher/tools/follow_job.h"
#include "launcher/tools/job_table.h"
#include "launcher/tools/site_client.h"
#include "launcher/tools/tool.h"

#include <string.h>

static const char usage[] =
    "usage: gridclean [--dry-run] [--force] [--cache] [--older-than TIME] [JOB...]\n"
    "Remove ended jobs: their records here, and their own folders at the sites.\n"
    "\n"
    "  --older-than TIME  the jobs that ended longer ago, such as 7d\n"
    "  --cache            empty your cache of inputs at the jobs' sites, or at all of yours\n"
    "  --force            also remove results that nobody has fetched or read\n"
    "  --dry-run          print what would be removed\n"
    "  --help             print this and exit\n"
    "  --version          print the version and exit\n";

/* A site answers only when it has been through all of a job's files. */
static const double ANSWER_SECONDS = 600;

/* One connection serves all jobs, since each may cost the user a login. */
struct known_site {
    char *contact;
    struct site_client *client; /* nullptr until it is needed */
};

struct cleaning {
    bool force, dry_run;
    struct event_base *loop;
    struct known_site *sites;
    size_t site_count;
    int status;
};

static struct known_site *know_site(struct cleaning *cleaning, const char *contact)
{
    for (size_t i = 0; i < cleaning->site_count; i++)
        if (strcmp(cleaning->sites[i].contact, contact) == 0)
            return &cleaning->sites[i];
    struct known_site *site = ARRAY_APPEND(cleaning->sites, cleaning->site_count);
    site->contact = xstrdup(contact);
    return site;
}

/* Takes the reference to `body`. */
static json_t *ask(struct cleaning *cleaning, const char *contact, const char *method,
                   const char *path, json_t *body, struct error *err)
{
    struct known_site *site = know_site(cleaning, contact);

    if (!site->client && !(site->client = site_client_open(cleaning->loop, contact, err))) {
        json_decref(body);
        return nullptr;
    }
    site_client_allow_slow_answers(site->client, ANSWER_SECONDS);
    return site_client_ask(site->client, method, path, body, err);
}

/* A folder that the user chose with -wdir is never named to the site. */
static const char *find_own_folder(const struct watch *watch, const struct plan *plan,
                                   unsigned site)
{
    const json_t *subjobs = watch_subjobs(watch, plan->attempt);

    for (size_t i = 0; i < plan->subjob_count; i++) {
        const char *folder = json_get_string(json_array_get(subjobs, i), "workdir");
        if (plan->subjobs[i].site == site && folder
            && strcmp(basename(folder), plan_name_at(plan, site).text) == 0)
            return folder;
    }
    return nullptr;
}

/* A site that never got ready has tidied up by itself, and may be no more than a mistyped name. */
static bool took_part(const struct watch *watch, const struct plan *plan, unsigned site)
{
    const json_t *subjobs = watch_subjobs(watch, plan->attempt);

    for (size_t i = 0; !plan->throwaway && i < plan->subjob_count; i++)
        if (plan->subjobs[i].site == site && json_get_string(json_array_get(subjobs, i), "workdir"))
            return true;
    return false;
}

static int judge_answer(const struct cleaning *cleaning, const struct plan *plan, unsigned site,
                        const struct removal_answer *answer, struct error *err)
{
    if (!answer->unfetched || cleaning->force)
        return 0;
    struct short_text option = {""};
    if (plan->retries)
        snprintf(option.text, sizeof option.text, " --attempt %u", plan->attempt);
    return error_set(err,
                     "site %s has %zu file%s that nobody fetched, such as %s; run \"gridfetch "
                     "%s%s\", or add --force",
                     plan->sites[site].contact, answer->unfetched,
                     answer->unfetched == 1 ? "" : "s", answer->example ? answer->example : "?",
                     plan->id, option.text);
}

static int ask_to_remove(struct cleaning *cleaning, const struct watch *watch,
                         const struct plan *plan, unsigned site, bool only_check, struct error *err)
{
    struct removal removal = {.folder = xstrdup(find_own_folder(watch, plan, site)),
                              .force = cleaning->force,
                              .dry_run = only_check};
    char *path = xasprintf("/v1/jobs/%s/remove", plan_name_at(plan, site).text);
    const char *contact = plan->sites[site].contact;
    struct removal_answer answer = {};

    receipts_recall(watch->record, site, &removal);
    json_t *json = ask(cleaning, contact, "POST", path, ENCODE(removal, &removal), err);
    int result = json ? DECODE(removal_answer, json, &answer, err) : -1;
    if (result < 0)
        error_format(err, "%s; try again later, or remove %s to forget the job here alone",
                     err->text, watch->record->folder);
    else
        result = judge_answer(cleaning, plan, site, &answer, err);
    if (result == 0 && answer.has_folder && only_check == cleaning->dry_run)
        printf("%s %s at site %s\n", only_check ? "would remove" : "removed", removal.folder,
               contact);
    CLEAR(removal_answer, &answer);
    CLEAR(removal, &removal);
    json_decref(json);
    free(path);
    return result;
}

static int ask_sites(struct cleaning *cleaning, const struct watch *watch, const struct plan *plan,
                     bool only_check, struct error *err)
{
    struct plan attempt = *plan;

    for (attempt.attempt = 0; attempt.attempt <= plan->attempt; attempt.attempt++)
        for (unsigned site = 0; site < plan->site_count; site++)
            if (took_part(watch, &attempt, site)
                && ask_to_remove(cleaning, watch, &attempt, site, only_check, err) < 0)
                return -1;
    return 0;
}

static int check_record(const struct cleaning *cleaning, const struct watch *watch,
                        const struct plan *plan, struct error *err)
{
    if (!watch_has_ended(watch))
        return error_set(err, "it has not ended; see gridstat, or end it with gridcancel");
    if (cleaning->force)
        return 0;
    if (!job_record_status_is_final(watch->status))
        return error_set(err,
                         "some of its results are still at the sites; run \"gridstat %s\", or add "
                         "--force",
                         plan->id);
    if (output_copy_is_unread(watch->record, plan->site_count))
        return error_set(err, "nobody has read its output; run \"gridattach %s\", or add --force",
                         plan->id);
    return 0;
}

/* Every site is asked first, so that a job goes either everywhere or nowhere. Its record goes
 * last, so that a removal which was cut short can be done again. */
static int remove_job(struct cleaning *cleaning, struct watch *watch, const struct plan *plan,
                      struct error *err)
{
    if (check_record(cleaning, watch, plan, err) < 0
        || ask_sites(cleaning, watch, plan, true, err) < 0)
        return -1;
    if (!cleaning->dry_run
        && (ask_sites(cleaning, watch, plan, false, err) < 0
            || job_record_remove(watch->record, err) < 0))
        return -1;
    printf("%s job %s\n", cleaning->dry_run ? "would remove" : "removed", plan->id);
    return 0;
}

static bool ended_before(const struct watch *watch, double time)
{
    double ended = time_parse(json_get_string(watch->status, "ended"));

    return ended > 0 && ended <= time;
}

/* With `before`, only a job that ended by then is removed. With `only_sites`, none is. */
static void clean_job(struct cleaning *cleaning, const char *id, double before, bool only_sites)
{
    struct plan plan = {};
    struct watch watch;
    struct error err;
    int result = watch_open_id(&watch, id, &err) < 0 ? -1 : watch_read_plan(&watch, &plan, &err);

    if (result == 0 && strcmp(plan.id, id) != 0)
        result = error_set(&err, "its record is that of job %s", plan.id);
    for (unsigned i = 0; result == 0 && i < plan.site_count; i++)
        if (took_part(&watch, &plan, i))
            know_site(cleaning, plan.sites[i].contact);
    if (result == 0 && !only_sites && (!before || ended_before(&watch, before)))
        result = remove_job(cleaning, &watch, &plan, &err);
    fflush(stdout);
    if (result < 0) {
        error_prefix(&err, "job %s is kept", id);
        cleaning->status = tool_fail(&err);
    }
    plan_clear(&plan);
    watch_clear(&watch);
}

static void empty_cache(struct cleaning *cleaning, const char *contact)
{
    struct error err;
    json_t *answer = ask(cleaning, contact, "DELETE",
                         cleaning->dry_run ? "/v1/cache?dry_run=1" : "/v1/cache", nullptr, &err);

    if (answer) {
        printf("%s %s from the cache at site %s\n", cleaning->dry_run ? "would remove" : "removed",
               size_format((uint64_t)json_get_integer(answer, "bytes")).text, contact);
    } else {
        error_prefix(&err, "cannot empty a cache");
        cleaning->status = tool_fail(&err);
    }
    json_decref(answer);
}

/* All words are looked up before any job goes, or a name given twice would also take the job
 * before the newest. The keys of the result are the ids. */
static json_t *choose_jobs(struct cleaning *cleaning, char **words)
{
    json_t *ids = json_object(), *all = *words ? nullptr : job_lookup_all();
    struct error err;

    if (all)
        job_table_sort(all);
    for (size_t i = 0; i < json_array_size(all); i++)
        json_object_set_new(ids, json_get_string(json_array_get(all, i), "job"), json_true());
    for (; *words; words++) {
        struct job_record *record = job_lookup_open(*words, &err);
        if (record)
            json_object_set_new(ids, record->id, json_true());
        else
            cleaning->status = tool_fail(&err);
        job_record_close(record);
    }
    json_decref(all);
    return ids;
}

/* A bare number is refused: "--older-than 30" must not be taken for seconds. */
static double read_cutoff(const char *age)
{
    double seconds;
    struct error err;

    if (!age)
        return 0;
    if (duration_parse_as(age, (struct duration_style){}, &seconds, &err) < 0)
        tool_refuse("--older-than: %s", err.text);
    return time_now() - seconds;
}

int main(int, char **argv)
{
    static const struct option_spec known[] = {{.name = "older-than", .value = "TIME"},
                                               {.name = "cache"},
                                               {.name = "force"},
                                               {.name = "dry-run"},
                                               {}};
    const struct invocation *call = tool_begin(argv, known, usage);
    double before = read_cutoff(option_value(call, "older-than"));
    bool has_cache = option_value(call, "cache"), only_cache = !call->operand_count && !before;
    struct cleaning cleaning = {.force = option_value(call, "force"),
                                .dry_run = option_value(call, "dry-run")};
    const char *id;
    json_t *unused;

    if (only_cache && !has_cache)
        tool_refuse("name the jobs to remove, or give --older-than or --cache");
    cleaning.loop = loop_create();
    json_t *ids = choose_jobs(&cleaning, call->operands);
    json_object_foreach (ids, id, unused)
        clean_job(&cleaning, id, before, only_cache);
    if (only_cache && !cleaning.site_count)
        log_line("no job's record here names a site, so no cache is known");
    for (size_t i = 0; has_cache && i < cleaning.site_count; i++)
        empty_cache(&cleaning, cleaning.sites[i].contact);
    for (size_t i = 0; i < cleaning.site_count; i++) {
        site_client_destroy(cleaning.sites[i].client);
        free(cleaning.sites[i].contact);
    }
    free(cleaning.sites);
    event_base_free(cleaning.loop);
    json_decref(ids);
    return cleaning.status;
}
