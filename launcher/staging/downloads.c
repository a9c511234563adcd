#include "launcher/staging/downloads.h"

#include "common/io/rest.h"
#include "common/util/backoff.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gass/transfer/file_stream.h"
#include "gass/transfer/filter.h"
#include "gass/transfer/fsync_batch.h"
#include "launcher/record/job_record.h"
#include "launcher/staging/checkpoints.h"
#include "launcher/staging/local_files.h"

#include <string.h>

/* Each request may have a window's worth of data waiting in memory. */
enum { AT_ONCE = 4, BREAKS_MAX = 10 };

static const char FLUSH_KEY[] = "results";

struct download {
    struct downloads *downloads;
    unsigned site;
    size_t file;
    char *wish;          /* what the job asked for: alike for all sites that one --out covers */
    char *name, *origin; /* its name in the job, and its path at the site */
    char *target;
    json_t *filter;
    enum { WAITING, UNDER_WAY, HELD, LANDING, ENDED } state;
    bool copies_input;
    bool is_checkpoint, goes_aside;
    bool is_sites_own; /* the target has the site's name in it */
    bool is_absent, is_repeat;
    struct receiver *receiver;
    uint64_t offset_at_break;
    unsigned breaks;
    struct backoff backoff;
};

struct origin {
    bool has_results, must_keep;
    struct channel *release;
    struct downloads *downloads;
};

struct downloads {
    struct run *run;
    const struct downloads_handlers *handlers;
    void *context;
    struct claims *claims;
    struct download **list;
    size_t count, first_open, under_way;
    struct origin *sites;
    size_t releases;
    bool has_failed, has_missing, has_conflict, has_concluded;
    bool lacks_checkpoint, lands_checkpoints;
    struct task *retry;
    struct fsync_batch *flush; /* syncs the downloaded files to disk */
};

static struct short_text key_of(const struct download *download)
{
    struct short_text key;

    snprintf(key.text, sizeof key.text, "result %u.%zu", download->site, download->file);
    return key;
}

static void report(struct downloads *downloads, const char *message)
{
    struct run *run = downloads->run;

    /* Only the job's first failure is shown as such. */
    if (downloads->has_failed || run->state->first.message)
        run_report_loss(run, message, message);
    else
        run_emit(run, event_failure(REASON_STAGING, EXIT_GRIDRUN, "%s", message));
    downloads->has_failed = true;
}

static void report_missing(struct downloads *downloads, const char *key, const char *message)
{
    if (!run_can_be_completed(downloads->run)) {
        report(downloads, message);
        return;
    }
    run_report_missing(downloads->run, key, message);
    downloads->has_missing = true;
}

static void end_download(struct download *download)
{
    if (download->state == UNDER_WAY)
        download->downloads->under_way--;
    download->state = ENDED;
    receiver_destroy(download->receiver);
    download->receiver = nullptr;
    run_wake(download->downloads->run);
}

/* Returns what to tell the user. */
static struct error leave_at_site(struct download *download, const char *why)
{
    struct downloads *downloads = download->downloads;
    struct error message;

    error_format(&message, "site %s: cannot bring back %s: %s; it is kept at the site, in %s",
                 job_state_site_name(downloads->run->state, download->site), download->name, why,
                 download->origin);
    downloads->sites[download->site].must_keep = true;
    downloads->lacks_checkpoint |= download->is_checkpoint && !download->goes_aside;
    end_download(download);
    return message;
}

static void postpone(struct download *download, const char *why)
{
    report_missing(download->downloads, key_of(download).text, leave_at_site(download, why).text);
}

static void pause_download(struct download *download, const char *why)
{
    uint64_t offset = receiver_position(download->receiver).offset;

    if (offset > download->offset_at_break) {
        download->breaks = 0;
        backoff_reset(&download->backoff);
    }
    download->breaks++;
    download->offset_at_break = offset;
    if (download->breaks == BREAKS_MAX) {
        postpone(download, why);
        return;
    }
    download->state = WAITING;
    download->downloads->under_way--;
    task_after(download->downloads->retry, backoff_next(&download->backoff));
}

/* After a conflict, the content is under another name in the target's folder. */
static void note_for_flush(const struct download *download, enum delivery outcome)
{
    fsync_batch_add(download->downloads->flush, download->target);
    if (outcome != DELIVERY_CONFLICT)
        return;
    char *folder = path_parent(download->target);
    fsync_batch_add(download->downloads->flush, folder);
    free(folder);
}

static void delivered(void *context, enum delivery outcome, const char *why)
{
    struct download *download = context;

    if (outcome == DELIVERY_BROKEN) {
        pause_download(download, why);
        return;
    }
    if (outcome == DELIVERY_HELD) {
        download->state = HELD;
        download->downloads->under_way--;
        run_wake(download->downloads->run);
        return;
    }
    if (outcome == DELIVERY_CONFLICT) {
        download->downloads->has_conflict |= !download->goes_aside;
        report(download->downloads, why);
    }
    if ((outcome == DELIVERY_DONE || outcome == DELIVERY_CONFLICT) && download->goes_aside)
        checkpoints_report_aside(download->downloads->run, download->target);
    /* Skip the sync for a local site, whose own copy is on this machine and no safer. */
    if ((outcome == DELIVERY_DONE || outcome == DELIVERY_CONFLICT)
        && !download->downloads->run->plan.throwaway)
        note_for_flush(download, outcome);
    download->is_absent = outcome == DELIVERY_ABSENT && !download->is_checkpoint;
    if (outcome == DELIVERY_FAILED)
        postpone(download, why);
    else
        end_download(download);
}

static void start_download(struct download *download, struct http *http)
{
    struct downloads *downloads = download->downloads;
    struct run *run = downloads->run;

    if (!download->receiver) {
        char *sender = commit_safe_name(job_state_site_name(run->state, download->site));
        char *key = xasprintf("%s %u %zu", run->plan.id, download->site, download->file);
        download->receiver = receiver_create(run->loop,
                                             &(struct destination){.path = download->target,
                                                                   .claims = downloads->claims,
                                                                   .sender = sender,
                                                                   .key = key,
                                                                   .filter = download->filter},
                                             delivered, download);
        if (download->is_checkpoint && !download->goes_aside)
            receiver_hold(download->receiver);
        free(key);
        free(sender);
    }
    struct file_stream_position position = receiver_position(download->receiver);
    receiver_read_answer(
        download->receiver,
        rest_open(http, "GET",
                  "/v1/jobs/%s/results/%zu?fingerprint=%ju&offset=%ju&dates=1&omit_inputs=%d",
                  plan_name_at(&run->plan, download->site).text, download->file,
                  (uintmax_t)position.fingerprint, (uintmax_t)position.offset,
                  !download->copies_input));
    download->state = UNDER_WAY;
    downloads->under_way++;
}

static void recall(struct snapshot *ours, const struct job_record *record, const char *name)
{
    char *path = path_join(record->folder, name);
    struct snapshot *saved = snapshot_load(path);

    snapshot_add_all(ours, saved);
    snapshot_release(saved);
    free(path);
}

struct claims *downloads_create_claims(const struct job_record *record, double submitted,
                                       bool for_attempt, const char *advice)
{
    struct claims *claims = claims_create("sites", advice);
    struct snapshot *ours = snapshot_create();

    if (record)
        recall(ours, record, JOB_RECORD_FETCHED);
    if (record && for_attempt)
        recall(ours, record, JOB_RECORD_CHECKPOINTS);
    claims_protect(claims, submitted, ours);
    snapshot_release(ours);
    return claims;
}

void downloads_remember(struct claims *claims, const struct job_record *record, const char *name)
{
    struct snapshot *committed = snapshot_create();
    char *path = path_join(record->folder, name);

    claims_take_committed(claims, committed);
    snapshot_append(committed, path, &(struct error){""});
    snapshot_release(committed);
    free(path);
}

static void remember_for_next_attempt(const struct downloads *downloads, const char *name)
{
    const struct run *run = downloads->run;

    if (run->record && run->plan.attempt < run->plan.retries)
        downloads_remember(downloads->claims, run->record, name);
}

char *downloads_fill_pattern(const char *pattern, const char *site, const char *job)
{
    char *name = commit_safe_name(site), *path = xstrdup("");

    while (*pattern) {
        size_t plain = strcspn(pattern, "%");
        int letter = pattern[plain] ? pattern[plain + 1] : 0;
        char *longer = xasprintf("%s%.*s%s", path, (int)plain, pattern,
                                 letter == 's'   ? name
                                 : letter == 'j' ? job
                                 : letter        ? "%"
                                                 : "");
        free(path);
        path = longer;
        pattern += letter ? plain + 2 : strlen(pattern);
    }
    free(name);
    return path;
}

/* Skip what an earlier coordinator fetched: the user may have changed or removed it since. */
static bool was_dealt_with(const struct download *download)
{
    const struct run *run = download->downloads->run;
    const json_t *to_retry = json_object_get(run->earlier, "to_retry");

    return run->is_completing && to_retry && !json_object_get(to_retry, key_of(download).text)
           && !json_object_get(to_retry, FLUSH_KEY);
}

/* Like path_join(), but without a "." at the end of `folder`. */
static char *join_tidily(const char *folder, const char *rest)
{
    if (strcmp(basename(folder), ".") != 0)
        return path_join(folder, rest);
    return xasprintf("%.*s%s", (int)strlen(folder) - 1, folder, rest);
}

static void add_download(struct downloads *downloads, unsigned site, const struct job_file *file,
                         size_t index, json_t *seen)
{
    const struct run *run = downloads->run;
    const struct event_done *done = run->state->sites[site].done;
    char *origin = done ? json_get_bytes_at(done->results, index) : nullptr;

    if (!origin)
        return;
    if (file->match)
        replace_text(&origin, join_tidily(origin, file->match));
    char *name = file->match ? join_tidily(file->near, file->match) : xstrdup(file->near);
    struct download *download = xcalloc(1, sizeof *download);
    *download = (struct download){
        .downloads = downloads,
        .site = site,
        .file = index,
        .wish = xasprintf("%s\n%s", name, file->far.path),
        .name = name,
        .filter = job_file_filter(file),
        .origin = origin,
        .backoff = BACKOFF_RETRY(0.1, 0.25),
        .copies_input = file->copies_input,
        .is_checkpoint = file->is_checkpoint,
        .goes_aside = file->is_checkpoint && checkpoints_find_doubt(run),
        .is_sites_own = file->patterned && strstr(file->far.path, "%s"),
        .target = file->patterned
                      ? downloads_fill_pattern(file->far.path,
                                               job_state_site_name(run->state, site), run->plan.id)
                      : xstrdup(file->far.path),
    };
    *ARRAY_APPEND(downloads->list, downloads->count) = download;
    downloads->sites[site].has_results = true;

    char *route = xasprintf("%s\n%s", origin, download->target);
    replace_text(&route, filter_key(route, download->filter));
    download->is_repeat = json_object_get(seen, route); /* only the first is fetched */
    if (download->is_repeat || was_dealt_with(download)
        || local_file_is_in_place(run, file, download->target)
        || strcmp(download->target, "/dev/null") == 0)
        download->state = ENDED;
    if (download->goes_aside)
        replace_text(&download->target, job_file_aside(file, download->target));
    json_object_set_new_nocheck(seen, route, json_true());
    free(route);
}

static void add_site(struct downloads *downloads, unsigned site)
{
    const struct run *run = downloads->run;
    size_t count;
    struct job_file *files = job_files_list(&run->plan, run->job->subjobs, site, &count);
    json_t *seen = json_object();

    downloads->sites[site] = (struct origin){.downloads = downloads};
    for (size_t i = 0; i < count; i++)
        if (files[i].role == FILE_OUTPUT && files[i].far.place == PLACE_SUBMIT)
            add_download(downloads, site, &files[i], i, seen);
    json_decref(seen);
    free(files);
}

static void wake(void *context)
{
    run_wake(context);
}

struct downloads *downloads_create(struct run *run, struct claims *claims,
                                   const struct downloads_handlers *handlers, void *context)
{
    struct downloads *downloads = xcalloc(1, sizeof *downloads);

    *downloads = (struct downloads){.run = run,
                                    .handlers = handlers,
                                    .context = context,
                                    .claims = claims,
                                    .sites = xcalloc(run->plan.site_count, sizeof(struct origin)),
                                    .retry = task_create(run->loop, wake, run),
                                    .flush = fsync_batch_create(run->loop, wake, run)};
    for (unsigned site = 0; site < run->plan.site_count; site++)
        add_site(downloads, site);
    return downloads;
}

static void advance_download(struct download *download)
{
    struct downloads *downloads = download->downloads;
    struct http *http = downloads->handlers->connection(downloads->context, download->site);

    if (download->state != WAITING)
        return;
    if (downloads->handlers->is_given_up(downloads->context, download->site))
        report(downloads, leave_at_site(download, "the site is out of reach").text);
    else if (http && !task_is_pending(downloads->retry))
        start_download(download, http);
}

/* Often only one rank writes a file, so it is enough that one site has it. */
static void report_absences(struct downloads *downloads)
{
    json_t *granted = json_object();
    struct error message;

    for (size_t i = 0; i < downloads->count; i++)
        if (!downloads->list[i]->is_absent && !downloads->list[i]->is_repeat)
            json_object_set_new_nocheck(granted, downloads->list[i]->wish, json_true());
    bool has_failed = downloads->run->state->first.message;
    for (size_t i = 0; i < downloads->count && !has_failed; i++) {
        const struct download *download = downloads->list[i];
        if (json_is_true(json_object_get(granted, download->wish)) && download->is_absent
            && download->is_sites_own) {
            error_format(&message, "site %s wrote no %s, so %s has not come",
                         job_state_site_name(downloads->run->state, download->site), download->name,
                         download->target);
            run_report_loss(downloads->run, key_of(download).text, message.text);
        }
        if (json_object_get(granted, download->wish))
            continue;
        json_object_set_new_nocheck(granted, download->wish, json_false());
        error_format(&message,
                     "site %s: cannot bring back %s: the job wrote no %s; check the name against "
                     "what the program writes",
                     job_state_site_name(downloads->run->state, download->site), download->name,
                     download->origin);
        report(downloads, message.text);
    }
    json_decref(granted);
}

static void release_answered(void *context)
{
    struct origin *origin = context;
    struct downloads *downloads = origin->downloads;
    struct run *run = downloads->run;
    json_t *answer = nullptr;
    struct error ignored;

    if (rest_take_answer(origin->release, &answer, &ignored) == 0)
        return;
    /* These notes are shown and recorded with those of the site's done event. */
    json_strv_value(json_object_get(answer, "notes"),
                    &run->state->sites[origin - downloads->sites].done->notes);
    json_decref(answer);
    channel_drop(&origin->release);
    downloads->releases--;
    run_wake(run);
}

/* Tell the sites to delete their copies. A site that misses the request merely keeps them. */
static void release_sites(struct downloads *downloads)
{
    static const struct channel_handlers handlers = {release_answered, nullptr, release_answered};
    struct run *run = downloads->run;

    for (unsigned site = 0; site < run->plan.site_count; site++) {
        struct origin *origin = &downloads->sites[site];
        struct http *http = downloads->handlers->connection(downloads->context, site);
        if (!origin->has_results || origin->must_keep || !http)
            continue;
        downloads->handlers->keep_connection(downloads->context, site);
        origin->release =
            rest_open(http, "DELETE", "/v1/jobs/%s/results", plan_name_at(&run->plan, site).text);
        channel_end(origin->release);
        channel_watch(origin->release, &handlers, origin);
        downloads->releases++;
    }
}

/* The sites drop their copies only once ours would survive a loss of power. */
static void conclude(struct downloads *downloads)
{
    struct error err;
    int flushed = fsync_batch_advance(downloads->flush, &err);

    if (flushed == 0)
        return;
    downloads->has_concluded = true;
    remember_for_next_attempt(downloads, JOB_RECORD_CHECKPOINTS);
    report_absences(downloads);
    if (flushed > 0) {
        release_sites(downloads);
        return;
    }
    error_prefix(&err, "the job's outputs may not be on disk here");
    report_missing(downloads, FLUSH_KEY, err.text);
}

/* If this is cut short, the sites still have every part, and the next coordinator lands them again.
 */
static void land_checkpoints(struct downloads *downloads)
{
    bool is_whole = !downloads->lacks_checkpoint;
    static const char why[] = "another part of the checkpoint has not come";

    downloads->lands_checkpoints = true;
    remember_for_next_attempt(downloads, JOB_RECORD_FETCHED);
    for (size_t i = 0; i < downloads->count; i++) {
        struct download *download = downloads->list[i];
        if (download->state == HELD && is_whole) {
            download->state = LANDING;
            receiver_land(download->receiver);
        } else if (download->state == HELD && downloads->has_missing) {
            postpone(download, why);
        } else if (download->state == HELD) {
            report(downloads, leave_at_site(download, why).text);
        }
    }
}

static bool is_landing(const struct downloads *downloads)
{
    for (size_t i = 0; i < downloads->count; i++)
        if (downloads->list[i]->state == LANDING)
            return true;
    return false;
}

static bool is_awaited(const struct download *download)
{
    return download->state == WAITING || download->state == UNDER_WAY;
}

bool downloads_advance(struct downloads *downloads)
{
    for (size_t i = downloads->first_open; i < downloads->count && downloads->under_way < AT_ONCE;
         i++) {
        advance_download(downloads->list[i]);
        if (i == downloads->first_open && !is_awaited(downloads->list[i]))
            downloads->first_open++;
    }
    if (downloads->first_open < downloads->count)
        return false;
    if (!downloads->lands_checkpoints)
        land_checkpoints(downloads);
    if (is_landing(downloads))
        return false;
    if (!downloads->has_concluded)
        conclude(downloads);
    return downloads->has_concluded && downloads->releases == 0;
}

bool downloads_are_missing(const struct downloads *downloads)
{
    return downloads && downloads->has_missing;
}

bool downloads_have_conflict(const struct downloads *downloads)
{
    return downloads && downloads->has_conflict;
}

bool downloads_lack_checkpoint(const struct downloads *downloads)
{
    return downloads && downloads->lacks_checkpoint;
}

bool downloads_await(const struct downloads *downloads, unsigned site)
{
    for (size_t i = 0; downloads && i < downloads->count; i++)
        if (downloads->list[i]->site == site && is_awaited(downloads->list[i]))
            return true;
    return false;
}

void downloads_abandon(struct downloads *downloads)
{
    for (size_t i = 0; downloads && i < downloads->count; i++)
        if (is_awaited(downloads->list[i]))
            report(downloads, leave_at_site(downloads->list[i], "gridrun was told to stop").text);
}

void downloads_destroy(struct downloads *downloads)
{
    if (!downloads)
        return;
    for (size_t i = 0; i < downloads->count; i++) {
        struct download *download = downloads->list[i];
        receiver_destroy(download->receiver);
        json_decref(download->filter);
        free(download->wish);
        free(download->name);
        free(download->origin);
        free(download->target);
        free(download);
    }
    for (size_t i = 0; i < downloads->run->plan.site_count; i++)
        channel_destroy(downloads->sites[i].release);
    claims_destroy(downloads->claims);
    task_destroy(downloads->retry);
    fsync_batch_destroy(downloads->flush);
    free(downloads->sites);
    free(downloads->list);
    free(downloads);
}
