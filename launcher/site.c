#include "launcher/site.h"

#include "common/json.h"
#include "common/memory.h"
#include "common/rest.h"
#include "common/units.h"
#include "launcher/proxy_advice.h"
#include "launcher/site_context.h"
#include "launcher/stdin_feed.h"
#include "protocol/submission.h"
#include "proxy/delegation.h"

#include <string.h>
#include <sys/param.h>

/* A port that answers and then hangs up this often is no agent behind a bad network. */
enum { SUBMISSION_TRIES = 6 };

const char *site_name(const struct site *site)
{
    return site->name ? site->name : site->run->plan.sites[site->index].contact;
}

static void drop_requests(struct site *site)
{
    channel_drop(&site->status);
    channel_drop(&site->link);
    site_output_stop(site->output);
    channel_drop(&site->proxy);
    if (site->uploads)
        uploads_stop(site->uploads);
    site->linked = false;
}

void site_give_up(struct site *site)
{
    drop_requests(site);
    task_cancel(site->connect_deadline);
    site_connection_close(site->connection);
    site->connection = NULL;
    run_wake(site->run);
}

/* Returns whether the job can go on without the site. */
static bool withdraw(struct site *site, const char *message)
{
    struct run *run = site->run;

    if (run->state->release || plan_site_has(&run->plan, site->index, START_STRICT_BARRIER)
        || plan_site_has(&run->plan, site->index, START_NO_BARRIER))
        return false;
    for (size_t i = 0; i < run->plan.subjob_count; i++)
        if (run->plan.subjobs[i].site == site->index)
            run_emit(run, MESSAGE(event_withdraw, i, message));
    return true;
}

void site_fail(struct site *site, enum failure_reason reason, int code, bool lost, const char *why)
{
    struct error message;

    error_format(&message, "site %s: %s", site_name(site), why);
    if (!withdraw(site, message.text)) {
        struct event_fail failure = event_fail_of(reason, code, message.text);
        if (lost)
            failure.lost = site->index;
        else
            failure.site = site->index;
        run_emit(site->run, MESSAGE_OF(event_fail, &failure));
    }
    if (lost)
        site_give_up(site);
}

static void start_again(struct site *site)
{
    drop_requests(site);
    site_connection_renew(site->connection);
}

static void note_trouble(struct site *site, const char *why)
{
    const struct run *run = site->run;

    if (!site->trouble.text[0])
        run_note_change(site->run);
    error_format(&site->trouble, "site %s: %s", site_name(site),
                 !run->sign_on_failure.text[0] || run->routes[site->index].contact.ssh
                     ? why
                     : run->sign_on_failure.text);
    run_trace(site->run, "%s", site->trouble.text);
}

/* Before the site has accepted, the answer to the submission says why. */
static void output_broke(void *context)
{
    struct site *site = context;

    if (site->linked)
        start_again(site);
}

static void widen(void *context)
{
    struct site *site = context;

    if (site->connection)
        site_connection_widen(site->connection);
}

void site_resume_output(struct site *site)
{
    site_output_resume(site->output);
}

/* Time in which no site could be reached was this host's trouble, and is not held against any. */
static void forgive_outage(struct run *run, unsigned seconds)
{
    for (size_t i = 0; i < run->plan.site_count; i++)
        if (run->sites[i]->linked)
            return;
    for (size_t i = 0; i < run->plan.site_count; i++)
        run->sites[i]->seconds_unlinked -= MIN(run->sites[i]->seconds_unlinked, seconds);
}

static void link_answered(void *context)
{
    struct site *site = context;
    struct channel *link = site->link;
    struct error err;
    int started = rest_check_start(link, &err), status = http_status(link);

    if (started == 0)
        return;
    site->link = NULL;
    if (started > 0) {
        link_replace_streams(overlay_link(site->run->overlay, site->index), link);
        forgive_outage(site->run, site->seconds_unlinked);
        site->linked = true;
        site->trouble.text[0] = '\0';
        site->seconds_unlinked = 0;
        run_note_change(site->run);
        return;
    }
    channel_destroy(link);
    if (site->accepted && (status == 404 || status == 410))
        site_fail(site, REASON_SITE, EXIT_GRIDRUN, true, err.text);
    else if (site->accepted) {
        note_trouble(site, err.text);
        start_again(site);
    }
}

void site_review_link(struct site *site)
{
    if (site->linked && link_stream_count(overlay_link(site->run->overlay, site->index)) == 0)
        start_again(site);
}

static void proxy_answered(void *context)
{
    struct site *site = context;
    struct error err;
    int result = rest_take_answer(site->proxy, NULL, &err);
    bool refused = result < 0 && http_status(site->proxy) == 400;

    site->has_proxy |= result > 0;
    if (result != 0)
        channel_drop(&site->proxy);
    if (refused && !site->run->state->sites[site->index].done)
        site_fail(site, REASON_CREDENTIAL, EXIT_GRIDRUN, false, err.text);
}

static struct channel *request(struct site *site, const char *method, const char *path,
                               const struct channel_handlers *handlers)
{
    struct channel *stream = rest_open(site_connection_http(site->connection), method,
                                       "/v1/jobs/%s%s", site->job.text, path);

    channel_watch(stream, handlers, site);
    return stream;
}

static void delegate(struct site *site, const char *public_key)
{
    static const struct channel_handlers handlers = {proxy_answered, NULL, proxy_answered};
    struct error err;
    char *chain = delegation_sign(site->run->credential, public_key, &err);

    if (!chain) {
        site_fail(site, REASON_CREDENTIAL, EXIT_GRIDRUN, false, err.text);
        return;
    }
    site->proxy = request(site, "PUT", "/proxy", &handlers);
    rest_send(site->proxy, json_pack("{ss}", "chain", chain));
    free(chain);
}

static void supply(struct site *site, const json_t *status)
{
    const char *public_key = json_get_string(status, "delegation");

    if (!site->accepted)
        run_trace(site->run, "site %s accepted the job as %s", site_name(site), site->job.text);
    site->accepted = site->has_status = true;
    site_connection_use_key(site->connection, site->key);
    task_cancel(site->connect_deadline);
    run_note_change(site->run);
    if (site->run->state->fatal)
        return;
    /* Only once, or a reconnection would undo "gridproxy renew". */
    if (public_key && !site->has_proxy && !json_get_string(status, "started")
        && site->run->credential)
        delegate(site, public_key);
}

static void status_answered(void *context)
{
    struct site *site = context;
    json_t *status = NULL;
    struct error err;
    int result = rest_take_answer(site->status, &status, &err), code = http_status(site->status);

    if (result == 0)
        return;
    channel_drop(&site->status);
    if (!site->name)
        site->name = json_get_bytes(status, "site");
    if (result < 0)
        proxy_advice_add_skew(status, &err);
    if (result > 0)
        supply(site, status);
    else if (!site->accepted && code)
        site_fail(site,
                  code == 403   ? REASON_CREDENTIAL
                  : code == 507 ? REASON_STAGING
                                : REASON_SITE,
                  EXIT_GRIDRUN, true, err.text);
    json_decref(status);
}

static json_t *write_submission(struct site *site)
{
    struct run *run = site->run;
    struct submission header = {
        .plan = run->plan,
        .site = site->index,
        .service = run->routes[site->index].contact.service,
        .workdir = (char *)run->routes[site->index].defaults.workdir,
        .link_key = run->link_key,
        .launcher_key = (char *)site->key,
    };

    return submission_to_json(&header, run->job);
}

/* All in one flight: waiting for the site to accept would cost a round trip. */
static void connection_opened(void *context, struct http *http)
{
    static const struct channel_handlers on_status = {status_answered, NULL, status_answered};
    static const struct channel_handlers on_link = {link_answered, NULL, link_answered};
    struct site *site = context;

    drop_requests(site);
    if (site->accepted) {
        site->status = request(site, "GET", "", &on_status);
    } else {
        site->status = http_request(http, "POST", "/v1/jobs");
        channel_watch(site->status, &on_status, site);
    }
    rest_send(site->status, site->accepted ? NULL : write_submission(site));
    site->link = request(site, "POST", site->accepted ? "/link" : "/link?early=1", &on_link);
    site_output_request(site->output, http, !site->accepted);
    if (site->uploads && !site->run->state->sites[site->index].ready && !site->run->state->fatal)
        uploads_connect(site->uploads, http, !site->accepted);
    if (site->reads_stdin)
        stdin_feed_connect(site->run->stdin_feed, http, site->job.text);
}

static void connection_broke(void *context, enum failure_reason reason, bool reached,
                             const char *why)
{
    struct site *site = context;

    /* A refusal is followed at once by the end of the connection. */
    if (site->status && site->status->input_ended && !site->accepted)
        status_answered(site);
    drop_requests(site);
    if (!site->connection)
        return;
    site->submissions += reached;
    if (site->accepted)
        note_trouble(site, why);
    else if (reason != REASON_NETWORK || !reached || site->submissions == SUBMISSION_TRIES)
        site_fail(site, reason, EXIT_GRIDRUN, true, why);
}

static void connect_timed_out(void *context)
{
    static const char *const causes[][2] = {
        [SITE_UNREACHED] = {"its port did not answer", "check the contact and any firewall"},
        [SITE_PORT_OPEN] = {"it did not finish TLS",
                            "check that it is gridagent that listens there"},
        [SITE_LOGGING_IN] = {"ssh did not log in", "check that plain ssh to the site works"},
        [SITE_AUTHENTICATED] = {"it did not take the job", "try again"},
    };
    struct site *site = context;
    const char *const *cause = causes[site_connection_reach(site->connection)];
    struct error why;

    error_format(&why, "%s within %s; %s, or raise --connect-timeout", cause[0],
                 duration_format(site->run->options->connect_timeout).text, cause[1]);
    site_fail(site, REASON_NETWORK, EXIT_GRIDRUN, true, why.text);
}

static void upload_failed(void *context, const char *why)
{
    site_fail(context, REASON_STAGING, EXIT_GRIDRUN, false, why);
}

struct site *site_create(struct run *run, unsigned index)
{
    static const struct site_connection_handlers handlers = {connection_opened, connection_broke};
    static const struct site_output_handlers on_output = {output_broke, widen};
    static const struct uploads_handlers on_uploads = {upload_failed, widen};
    struct site *site = xcalloc(1, sizeof *site);
    struct error err;
    int code;

    *site = (struct site){.run = run, .index = index, .job = plan_name_at(&run->plan, index)};
    site->key = json_string_value(json_array_get(run->keys, index));
    site->output = site_output_create(run, index, &on_output, site);
    site->connect_deadline = task_create(run->loop, connect_timed_out, site);
    /* A site that has started its ranks needs no files, which may be gone from here by now. One
     * that is taken up in the queue most likely has them. */
    bool supplied = run->state->release && !plan_site_has(&run->plan, index, START_NO_BARRIER);
    if (!supplied && !(site->uploads = uploads_create(run, index, &on_uploads, site, &code, &err))
        && !run->is_resumed) {
        run_emit(run, event_failure(REASON_STAGING, code, "%s", err.text));
        return site;
    }
    site->connection = site_connection_open(run, index, &handlers, site);
    site->accepted = run->is_resumed;
    if (site->accepted)
        site_connection_use_key(site->connection, site->key);
    else if (run->options->connect_timeout)
        task_after(site->connect_deadline, run->options->connect_timeout);
    return site;
}

void site_send_stdin(struct site *site)
{
    struct http *http = site->connection ? site_connection_http(site->connection) : NULL;

    site->reads_stdin = true;
    if (http)
        stdin_feed_connect(site->run->stdin_feed, http, site->job.text);
}

void site_destroy(struct site *site)
{
    site_give_up(site);
    uploads_destroy(site->uploads);
    task_destroy(site->connect_deadline);
    site_output_destroy(site->output);
    free(site->name);
    free(site);
}
