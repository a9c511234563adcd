/* gridfetch: copy files from a job's working directories. */
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/record/receipts.h"
#include "launcher/staging/downloads.h"
#include "launcher/tools/fetch.h"
#include "launcher/tools/follow_job.h"
#include "launcher/tools/tool.h"
#include "rsl/location.h"

#include <string.h>
#include <sys/stat.h>

static const char usage[] =
    "usage: gridfetch JOB [--to DIR] [--attempt N] [PATH...]\n"
    "Copy these files or folders, or else everything, from a job's working directories,\n"
    "during the run or after it. Run it again to go on with a copy that was cut short.\n"
    "A PATH may be a pattern, in quotes, with *, ?, [...] and **.\n"
    "\n"
    "  --to DIR     where to put them (the current folder); %s is the site and %j the job\n"
    "  --attempt N  of a job with retries, counting from 0 (the latest)\n"
    "  --help       print this and exit\n"
    "  --version    print the version and exit\n";

static const double CATCH_UP_SECONDS = 8;
static const char everything[] = ".";

struct errand {
    struct watch watch;
    struct plan plan;
    const char *to;
    long attempt; /* -1 for the latest */
    struct event_base *loop;
    struct claims *claims;
    int status;
};

static const char *subjob_text(const struct errand *errand, size_t subjob, const char *key)
{
    return json_get_string(
        json_array_get(watch_subjobs(&errand->watch, errand->plan.attempt), subjob), key);
}

/* At the site "here", a job works in the folder from which it was started. */
static bool works_at_home(const struct errand *errand, size_t subjob)
{
    const char *directory = subjob_text(errand, subjob, "workdir");

    return errand->plan.sites[errand->plan.subjobs[subjob].site].kind == SITE_THIS_MACHINE
           && directory && !strstr(directory, errand->plan.id);
}

/* Sub-jobs at one site often share a directory. */
static bool has_new_directory(const struct errand *errand, size_t subjob)
{
    const char *directory = subjob_text(errand, subjob, "workdir");

    for (size_t i = 0; directory && i < subjob; i++) {
        const char *earlier = subjob_text(errand, i, "workdir");
        if (errand->plan.subjobs[i].site == errand->plan.subjobs[subjob].site && earlier
            && strcmp(earlier, directory) == 0)
            return false;
    }
    return directory;
}

static void keep_receipt(const struct errand *errand, const struct fetch_order *order)
{
    char *fingerprint = xasprintf("%jx", (uintmax_t)*order->fingerprint);
    const struct receipt receipt = {.folder = subjob_text(errand, order->subjob, "workdir"),
                                    .path = order->path,
                                    .fingerprint = fingerprint};

    receipts_add(errand->watch.record, errand->plan.subjobs[order->subjob].site, &receipt,
                 order->folder);
    free(fingerprint);
}

static enum delivery fetch_from(const struct errand *errand, size_t subjob, const char *path,
                                struct error *err)
{
    unsigned site = errand->plan.subjobs[subjob].site;
    struct plan_name job = plan_name_at(&errand->plan, site);
    const char *name = subjob_text(errand, subjob, "site");
    char *sender = commit_safe_name(name ? name : "");
    char *folder = downloads_fill_pattern(errand->to, sender, errand->plan.id);
    char *top = nullptr, *match = location_split_match(path, &top);
    char *target = path == everything ? xstrdup(folder) : path_join(folder, match ? top : path);
    json_t *filter = match ? json_pack("{so}", "match", json_bytes(match)) : nullptr;
    const struct fetch_order order = {
        errand->plan.sites[site].contact,
        job.text,
        subjob,
        path,
        folder,
        {.path = target, .claims = errand->claims, .sender = sender, .filter = filter},
        &(uint64_t){}};
    enum delivery outcome = folder_create(folder, ACCESSPERMS, err) < 0
                                ? DELIVERY_FAILED
                                : fetch_run(errand->loop, &order, err);

    if (outcome == DELIVERY_DONE || outcome == DELIVERY_CONFLICT)
        keep_receipt(errand, &order);
    json_decref(filter);
    free(match);
    free(top);
    free(target);
    free(folder);
    free(sender);
    return outcome;
}

static void fetch_path(struct errand *errand, const char *path)
{
    const char *what = path == everything ? "the job's files" : path;
    bool is_absent = true;
    struct error err;

    for (size_t i = 0; i < errand->plan.subjob_count; i++) {
        if (!has_new_directory(errand, i) || (path == everything && works_at_home(errand, i)))
            continue;
        enum delivery outcome = fetch_from(errand, i, path, &err);
        downloads_remember(errand->claims, errand->watch.record, JOB_RECORD_FETCHED);
        is_absent &= outcome == DELIVERY_ABSENT;
        if (outcome == DELIVERY_DONE || outcome == DELIVERY_ABSENT)
            continue;
        if (outcome != DELIVERY_CONFLICT)
            error_format(&err, "cannot fetch %s: %s%s", what, err.text,
                         outcome == DELIVERY_BROKEN ? "; run gridfetch again to go on" : "");
        errand->status = tool_fail(&err);
    }
    if (is_absent && path == everything) {
        log_line("job %s has left no files at its sites", errand->plan.id);
    } else if (is_absent) {
        error_format(&err, "no working directory of the job has %s; check the name", path);
        errand->status = tool_fail(&err);
    }
}

static int check_directories(const struct errand *errand, bool wants_everything, struct error *err)
{
    const char *id = errand->plan.id, *found = nullptr;

    for (size_t i = 0; i < errand->plan.subjob_count; i++) {
        const char *directory = subjob_text(errand, i, "workdir");
        found = directory ? directory : found;
        if (directory && errand->plan.throwaway)
            return error_set(err, "job %s is a local one; its files are in %s", id, directory);
        /* A directory that is not the job's own may be a whole home directory. */
        if (directory && wants_everything && !strstr(directory, id) && !works_at_home(errand, i))
            return error_set(err, "job %s works in %s, which is not its own; name what to fetch",
                             id, directory);
    }
    return found ? 0 : error_set(err, "job %s has no working directory, as it has not started", id);
}

static int prepare(struct errand *errand, const char *id, bool wants_everything, struct error *err)
{
    if (watch_open(&errand->watch, id, err) < 0
        || watch_read_plan(&errand->watch, &errand->plan, err) < 0)
        return -1;
    watch_settle(&errand->watch, 1, false, CATCH_UP_SECONDS);
    errand->plan.attempt = watch_attempt(&errand->watch);
    if (errand->attempt > errand->plan.attempt)
        return error_set(err, "job %s has had no attempt %ld; its latest is %u", errand->plan.id,
                         errand->attempt, errand->plan.attempt);
    if (errand->attempt >= 0)
        errand->plan.attempt = (unsigned)errand->attempt;
    return check_directories(errand, wants_everything, err);
}

int main(int, char **argv)
{
    static const struct option_spec known[] = {
        {.name = "to", .value = "FOLDER"}, {.name = "attempt", .value = "N"}, {}};
    const struct invocation *call = tool_begin(argv, known, usage);
    const char *to = option_value(call, "to");
    struct errand errand = {.to = to ? to : ".", .attempt = -1};
    struct error err;

    if (!call->operand_count)
        tool_refuse("name a job");
    if (option_number(call, "attempt", 0, JOB_MAX_RETRIES, &errand.attempt, &err) < 0)
        tool_refuse("%s", err.text);
    if (location_check_pattern(errand.to, &err) < 0)
        tool_refuse("--to: %s", err.text);
    for (char **path = call->operands + 1; *path; path++)
        if (!path_stays_inside(*path))
            tool_refuse("\"%s\" is not a path within a working directory", *path);
    bool wants_everything = call->operand_count == 1;
    if (prepare(&errand, call->operands[0], wants_everything, &err) < 0) {
        errand.status = tool_fail(&err);
    } else {
        errand.loop = loop_create();
        errand.claims = downloads_create_claims(
            errand.watch.record, time_parse(json_get_string(errand.watch.status, "submitted")),
            false, "put %s in --to to tell them apart");
        claims_spare_equal(errand.claims, nullptr);
        if (wants_everything)
            fetch_path(&errand, everything);
        for (char **path = call->operands + 1; *path; path++)
            fetch_path(&errand, *path);
        claims_destroy(errand.claims);
        event_base_free(errand.loop);
    }
    plan_clear(&errand.plan);
    watch_clear(&errand.watch);
    return errand.status;
}
