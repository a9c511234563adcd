#include "launcher/coordinator/attempt.h"

#include "common/util/hex.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "launcher/coordinator/coordinator.h"
#include "launcher/coordinator/local_sites.h"
#include "launcher/coordinator/planning.h"
#include "launcher/coordinator/report.h"
#include "launcher/coordinator/status.h"
#include "launcher/site/proxy_advice.h"
#include "launcher/site/site.h"
#include "launcher/site/stdin_feed.h"
#include "launcher/staging/downloads.h"
#include "launcher/staging/sources.h"
#include "launcher/staging/targets.h"
#include "protocol/journal.h"
#include "proxy/gsi.h"
#include "proxy/subject.h"

static bool refuse(struct run *run, enum failure_reason reason, const struct error *err)
{
    json_t *failure = event_failure(reason, EXIT_GRIDRUN, "%s", err->text);

    job_state_fold(run->state, PLAN_LAUNCHER(&run->plan), failure);
    json_decref(failure);
    return false;
}

static int sign_on(struct run *run, struct error *err)
{
    bool needs_proxy = false;

    for (size_t i = 0; i < run->plan.site_count; i++)
        needs_proxy |= !run->routes[i].contact.ssh;
    if (!needs_proxy)
        return 0;
    run->credential = credential_load_proxy(NULL, err);
    if (run->credential)
        run->tls = gsi_client_context(run->credential, NULL, err);
    return run->tls ? 0 : -1;
}

static void make_keys(struct run *run)
{
    hex_random(PSK_KEY_BYTES, run->link_key);
    run->keys = json_array();
    for (size_t i = 0; i < run->plan.site_count; i++) {
        char key[PSK_KEY_TEXT];
        hex_random(PSK_KEY_BYTES, key);
        json_array_append_new(run->keys, json_string(key));
    }
}

static void create_state(struct run *run)
{
    run->state = job_state_create(&run->plan);
    run->missing = json_object();
    run->lost = json_object();
    run->report =
        report_create(run->options->report_path || run->options->detach || run->options->verbose);
}

static void create_overlay(struct run *run, const struct overlay_handlers *handlers, void *context)
{
    unsigned self = PLAN_LAUNCHER(&run->plan);

    run->overlay = overlay_create(
        run->loop, self, self + 1,
        run->record ? JOURNAL_INCARNATION(owner_number(run->record->claim)) : 1, handlers, context);
}

static void create_sites(struct run *run)
{
    run->sources = sources_create(run->loop, !run->plan.throwaway);
    run->sites = xcalloc(run->plan.site_count, sizeof(struct site *));
    for (unsigned i = 0; i < run->plan.site_count; i++)
        run->sites[i] = site_create(run, i);
}

bool attempt_begin(struct run *run, const struct overlay_handlers *handlers, void *context)
{
    struct error err;
    int planned = planning_make(run, &err);

    create_state(run);
    if (planned < 0)
        return refuse(run, REASON_USAGE, &err);
    if (process_need_fds(COORDINATOR_FDS + COORDINATOR_FDS_PER_SITE * run->plan.site_count, &err)
        < 0) {
        error_format(&err, "this job %s; use fewer sites, or have the limit raised", err.text);
        return refuse(run, REASON_USAGE, &err);
    }
    if (run->options->local && !(run->local_sites = local_sites_start(run, &err)))
        return refuse(run, REASON_SITE, &err);
    if (targets_check(run, &err) < 0)
        return refuse(run, REASON_STAGING, &err);
    if (!run->options->local && sign_on(run, &err) < 0)
        return refuse(run, REASON_CREDENTIAL, &err);
    if (run->credential && !run->options->local)
        proxy_advice_check_lifetime(run);
    make_keys(run);
    if (status_begin(run, &err) < 0)
        return refuse(run, REASON_USAGE, &err);
    run->targets = target_list_start(run);
    run_trace(run, "job %s: submitting to %zu sites", run->plan.id, run->plan.site_count);
    create_overlay(run, handlers, context);
    create_sites(run);
    return true;
}

static void recall_event(void *context, unsigned origin, const char *text, size_t size)
{
    struct run *run = context;

    if (origin != RUN_ORIGIN_PRIVATE) {
        overlay_broadcast(run->overlay, text, size);
        return;
    }
    json_t *event = json_loadb(text, size, 0, NULL);
    struct private_stdin input;
    if (EVENT_READ(private_stdin, event, &input))
        stdin_feed_resume(run->stdin_feed, input.size);
    json_decref(event);
}

/* The keys reach a job that is running; only one that has ended needs a proxy. To another user's
 * proxy, a site would say that there is no such job. */
static void sign_on_again(struct run *run, const char *identity)
{
    if (sign_on(run, &run->sign_on_failure) < 0 || !run->credential || !identity
        || subject_equal(saved_job_identify(run->credential).text, identity))
        return;
    error_format(&run->sign_on_failure, "the job belongs to \"%s\"; make a proxy of that subject",
                 identity);
    SSL_CTX_free(run->tls);
    credential_destroy(run->credential);
    run->tls = NULL;
    run->credential = NULL;
}

bool attempt_resume(struct run *run, const struct saved_job *saved,
                    const struct overlay_handlers *handlers, void *context)
{
    struct error err;
    int planned = planning_restore(run, saved->plan, &err);

    create_state(run);
    run->keys = json_incref(saved->keys);
    run->is_resumed = run->is_catching_up = true;
    run->has_old_record = saved->version < JOB_RECORD_VERSION;
    status_resume(run);
    if (run->options->local) {
        error_format(&err, "the job's local sites ended with its coordinator; run it again");
        return refuse(run, REASON_SITE, &err);
    }
    if (planned < 0 || (run->journal = journal_open(run->record->folder, &err)) < 0) {
        status_publish_trouble(run, err.text);
        return false;
    }
    sign_on_again(run, saved->identity);
    create_overlay(run, handlers, context);
    if (run->options->detach)
        stdin_feed_resume(run->stdin_feed, 0);
    journal_replay(run->journal, recall_event, run);
    create_sites(run);
    return true;
}

void attempt_clear(struct run *run)
{
    downloads_destroy(run->downloads);
    for (size_t i = 0; run->sites && i < run->plan.site_count; i++)
        site_destroy(run->sites[i]);
    free(run->sites);
    target_list_destroy(run->targets);
    sources_destroy(run->sources);
    overlay_destroy(run->overlay);
    json_decref(run->missing);
    json_decref(run->lost);
    json_decref(run->earlier);
    report_destroy(run->report);
    job_state_destroy(run->state);
    SSL_CTX_free(run->tls);
    credential_destroy(run->credential);
    json_decref(run->keys);
    planning_clear(run);
    local_sites_stop(run->local_sites);
    status_end(run);
    task_cancel(run->advancer);
    task_cancel(run->publisher);
    run->local_sites = NULL;
    run->missing = run->lost = run->earlier = NULL;
    run->sites = NULL;
    run->sources = NULL;
    run->targets = NULL;
    run->downloads = NULL;
    run->overlay = NULL;
    run->tls = NULL;
    run->credential = NULL;
    run->keys = NULL;
}
