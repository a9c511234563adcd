#include "launcher/coordinator/attempt.h"

#include "common/util/hex.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "launcher/coordinator/local_sites.h"
#include "launcher/coordinator/planning.h"
#include "launcher/coordinator/report.h"
#include "launcher/coordinator/status.h"
#include "launcher/site/proxy_advice.h"
#include "launcher/site/site.h"
#include "launcher/site/stdin_feed.h"
#include "launcher/staging/checkpoints.h"
#include "launcher/staging/downloads.h"
#include "launcher/staging/sources.h"
#include "launcher/staging/targets.h"
#include "protocol/journal.h"
#include "proxy/subject.h"

static bool refuse(struct run *run, enum failure_reason reason, const struct error *err)
{
    json_t *failure = event_failure(reason, EXIT_GRIDRUN, "%s", err->text);

    job_state_fold(run->state, PLAN_LAUNCHER(&run->plan), failure);
    json_decref(failure);
    return false;
}

static int sign_on(struct attempt *attempt, struct error *err)
{
    for (size_t i = 0; i < attempt->run.plan.site_count; i++)
        if (attempt->routes[i].contact.kind == SITE_AGENT)
            return sign_on_load(&attempt->sign_on, err);
    return 0;
}

static void make_keys(struct attempt *attempt)
{
    hex_random(PSK_KEY_BYTES, attempt->link_key);
    attempt->keys = json_array();
    for (size_t i = 0; i < attempt->run.plan.site_count; i++) {
        char key[PSK_KEY_TEXT];
        hex_random(PSK_KEY_BYTES, key);
        json_array_append_new(attempt->keys, json_string(key));
    }
}

static void create_state(struct attempt *attempt)
{
    struct run *run = &attempt->run;

    run->state = job_state_create(&run->plan);
    run->missing = json_object();
    run->lost = json_object();
    attempt->report =
        report_create(run->options->report_path || run->options->detach || run->options->verbose);
}

static void create_overlay(struct run *run, const struct overlay_handlers *handlers, void *context)
{
    unsigned self = PLAN_LAUNCHER(&run->plan);

    run->overlay = overlay_create(
        run->loop, self, self + 1,
        run->record ? JOURNAL_INCARNATION(owner_number(run->record->claim)) : 1, handlers, context);
    overlay_set_compression(run->overlay, !run->plan.no_compression);
}

static void note_traffic(void *context, uint32_t rank, const struct traffic *traffic)
{
    report_add_traffic(((struct attempt *)context)->report, rank, traffic);
}

static void forgive_outage(void *context, unsigned seconds)
{
    const struct attempt *attempt = context;

    sites_forgive_outage(attempt->sites, attempt->run.plan.site_count, seconds);
}

static bool awaits_files(void *context, unsigned site)
{
    return downloads_await(((struct attempt *)context)->downloads, site);
}

static void create_sites(struct attempt *attempt)
{
    static const struct site_handlers handlers = {note_traffic, forgive_outage, awaits_files};
    struct run *run = &attempt->run;

    attempt->sources = sources_create(run->loop, !run->plan.throwaway);
    attempt->sites = xcalloc(run->plan.site_count, sizeof(struct site *));
    for (unsigned i = 0; i < run->plan.site_count; i++)
        attempt->sites[i] =
            site_create(run, i,
                        &(struct site_setup){
                            .route = &attempt->routes[i],
                            .sign_on = &attempt->sign_on,
                            .link_key = attempt->link_key,
                            .launcher_key = json_string_value(json_array_get(attempt->keys, i)),
                            .sources = attempt->sources,
                            .stdin_feed = attempt->stdin_feed,
                            .handlers = &handlers,
                            .context = attempt,
                        });
    report_set_sites(attempt->report, attempt->sites);
}

static void publish(void *context)
{
    status_publish(context, nullptr);
}

struct attempt *attempt_create(const struct run *lasting, struct stdin_feed *stdin_feed)
{
    struct attempt *attempt = xcalloc(1, sizeof *attempt);

    *attempt = (struct attempt){.run = *lasting, .stdin_feed = stdin_feed, .began = time_now()};
    attempt->run.journal = -1;
    attempt->run.publisher = task_create(lasting->loop, publish, attempt);
    return attempt;
}

static bool submit(struct attempt *attempt, const struct overlay_handlers *handlers, void *context)
{
    struct run *run = &attempt->run;
    struct error err;

    if (process_need_fds(COORDINATOR_FDS + COORDINATOR_FDS_PER_SITE * run->plan.site_count, &err)
        < 0) {
        error_format(&err, "this job %s; use fewer sites, or have the limit raised", err.text);
        return refuse(run, REASON_USAGE, &err);
    }
    if (run->options->local && !(attempt->local_sites = local_sites_start(attempt, &err)))
        return refuse(run, REASON_SITE, &err);
    if (targets_check(run, &err) < 0 || checkpoints_back_up(run, &err) < 0)
        return refuse(run, REASON_STAGING, &err);
    if (!run->options->local && sign_on(attempt, &err) < 0)
        return refuse(run, REASON_CREDENTIAL, &err);
    if (attempt->sign_on.credential && !run->options->local)
        proxy_advice_check_lifetime(run, attempt->sign_on.credential);
    make_keys(attempt);
    if (status_begin(attempt, &err) < 0)
        return refuse(run, REASON_USAGE, &err);
    if (!run->plan.attempt || !run->record)
        attempt->targets = target_list_start(run);
    if (run->plan.retries)
        stdin_feed_keep(attempt->stdin_feed);
    run_trace(run, "job %s: submitting to %zu sites", run->plan.id, run->plan.site_count);
    create_overlay(run, handlers, context);
    create_sites(attempt);
    return true;
}

bool attempt_begin(struct attempt *attempt, const struct overlay_handlers *handlers, void *context)
{
    struct error err;
    int planned = planning_make(attempt, &err);

    create_state(attempt);
    return planned < 0 ? refuse(&attempt->run, REASON_USAGE, &err)
                       : submit(attempt, handlers, context);
}

bool attempt_begin_again(struct attempt *attempt, struct handover handover,
                         const struct overlay_handlers *handlers, void *context)
{
    struct error err;
    int planned = planning_restore(attempt, handover.plan, &err);

    json_decref(handover.plan);
    create_state(attempt);
    json_object_update_new(attempt->run.lost, handover.lost);
    report_resume(attempt->report, handover.times);
    json_decref(handover.times);
    stdin_feed_rewind(attempt->stdin_feed);
    return planned < 0 ? refuse(&attempt->run, REASON_USAGE, &err)
                       : submit(attempt, handlers, context);
}

static void recall_event(void *context, unsigned origin, const char *text, size_t size)
{
    struct attempt *attempt = context;
    struct run *run = &attempt->run;

    if (origin != RUN_ORIGIN_PRIVATE) {
        overlay_broadcast(run->overlay, text, size);
        return;
    }
    json_t *event = json_loadb(text, size, 0, nullptr);
    struct private_stdin input;
    if (EVENT_READ(private_stdin, event, &input))
        stdin_feed_resume(attempt->stdin_feed, input.size);
    json_decref(event);
}

/* Load the proxy, if it is the submitter's: to another user, a site would deny that the job exists.
 * Failure is not fatal, since the launcher keys are enough to reach a job that is still running. */
static void sign_on_again(struct attempt *attempt, const char *identity)
{
    if (sign_on(attempt, &attempt->sign_on.failure) < 0 || !attempt->sign_on.credential || !identity
        || subject_equal(saved_job_identify(attempt->sign_on.credential).text, identity))
        return;
    error_format(&attempt->sign_on.failure,
                 "the job belongs to \"%s\"; make a proxy of that subject", identity);
    sign_on_clear(&attempt->sign_on);
}

bool attempt_resume(struct attempt *attempt, const struct saved_job *saved,
                    const struct overlay_handlers *handlers, void *context)
{
    struct run *run = &attempt->run;
    struct error err;
    int planned = planning_restore(attempt, saved->stored.plan, &err);

    create_state(attempt);
    attempt->keys = json_incref(saved->stored.keys);
    run->is_resumed = run->is_catching_up = true;
    run->has_old_record = saved->stored.version < JOB_RECORD_VERSION;
    status_resume(attempt);
    if (run->options->local) {
        error_format(&err, "the job's local sites ended with its coordinator; run it again");
        return refuse(run, REASON_SITE, &err);
    }
    if (planned < 0 || status_open_journal(run, &err) < 0) {
        status_publish_trouble(run, err.text);
        return false;
    }
    sign_on_again(attempt, saved->stored.identity);
    create_overlay(run, handlers, context);
    if (run->options->detach)
        stdin_feed_resume(attempt->stdin_feed, 0);
    journal_replay(run->journal, recall_event, attempt);
    create_sites(attempt);
    return true;
}

static struct http *find_connection(void *context, unsigned site)
{
    return site_linked_connection(((struct attempt *)context)->sites[site]);
}

static bool is_given_up(void *context, unsigned site)
{
    return site_is_given_up(((struct attempt *)context)->sites[site]);
}

static void keep_connection(void *context, unsigned site)
{
    site_keep_connection(((struct attempt *)context)->sites[site]);
}

bool attempt_bring_outputs(struct attempt *attempt)
{
    static const struct downloads_handlers handlers = {find_connection, is_given_up,
                                                       keep_connection};
    struct run *run = &attempt->run;

    if (!attempt->downloads) {
        /* Without a record, what earlier attempts brought cannot be told from the user's work. */
        double since = run->record ? report_submitted(attempt->report) : attempt->began;
        struct claims *claims = downloads_create_claims(run->record, since, true,
                                                        "put %s in the name to tell them apart");
        target_list_protect(attempt->targets, run, claims);
        attempt->downloads = downloads_create(run, claims, &handlers, attempt);
    }
    return downloads_advance(attempt->downloads);
}

void attempt_settle_checkpoints(struct attempt *attempt)
{
    struct error err;

    if (checkpoints_settle(&attempt->run, &err) == 0)
        return;
    run_report_loss(&attempt->run, "backup", err.text);
    attempt->has_spoilt_checkpoint = true;
}

void attempt_destroy(struct attempt *attempt)
{
    struct run *run = &attempt->run;

    downloads_destroy(attempt->downloads);
    for (size_t i = 0; attempt->sites && i < run->plan.site_count; i++)
        site_destroy(attempt->sites[i]);
    free(attempt->sites);
    target_list_destroy(attempt->targets);
    sources_destroy(attempt->sources);
    overlay_destroy(run->overlay);
    json_decref(run->missing);
    json_decref(run->lost);
    json_decref(run->earlier);
    report_destroy(attempt->report);
    job_state_destroy(run->state);
    sign_on_clear(&attempt->sign_on);
    json_decref(attempt->keys);
    planning_clear(attempt);
    local_sites_stop(attempt->local_sites);
    status_end(run);
    task_cancel(run->advancer);
    task_destroy(run->publisher);
    free(attempt);
}
