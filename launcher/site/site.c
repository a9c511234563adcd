#include "launcher/site/site.h"

#include "common/io/rest.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/terminal.h"
#include "common/util/units.h"
#include "launcher/output/site_output.h"
#include "launcher/site/proxy_advice.h"
#include "launcher/site/site_connection.h"
#include "launcher/site/stdin_feed.h"
#include "launcher/staging/uploads.h"
#include "protocol/submission.h"
#include "proxy/delegation.h"

#include <string.h>
#include <sys/param.h>

/* If a port answers and hangs up this often, give up: it is not just a bad network. */
enum { SUBMISSION_TRIES = 6 };

/* Once the job has failed, stop waiting for a site that is silent this long. A site that may have
 * output gets the longer time, which covers a few attempts to reconnect. */
enum { WIND_UP_SILENCE_SECONDS = 4, OUTPUT_SILENCE_SECONDS = 15 };

struct site {
    struct run *run;
    unsigned index;
    struct plan_name job;
    char *name;
    struct site_setup setup;
    struct site_connection *connection; /* nullptr once we have given the site up */
    struct uploads *uploads;
    struct task *connect_deadline;
    /* Requests on the present connection. The link is the overlay's once it is accepted. */
    struct channel *status, *link, *proxy;
    struct site_output *output;
    bool accepted, linked, reads_stdin, has_status, has_proxy, staging_moves;
    bool sends_carrier;   /* over the present connection */
    struct error trouble; /* empty while it is linked */
    unsigned submissions, seconds_preparing, seconds_queued, seconds_unlinked;
};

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
    site->linked = site->sends_carrier = false;
}

/* Only the release says which carrier the job uses, so a site that has another asks for it then. */
static void offer_carrier(struct site *site)
{
    const struct event_release *release = site->run->state->release;
    const struct site_state *known = &site->run->state->sites[site->index];

    if (site->sends_carrier || !release || !release->carrier || !known->ready || known->done
        || !site->uploads || !site->linked || site->run->state->fatal
        || (known->ready->carrier && strcmp(known->ready->carrier, release->carrier) == 0))
        return;
    site->sends_carrier = true;
    uploads_connect(site->uploads, site_connection_http(site->connection), false);
}

/* Close the connection, and make no other. */
static void site_give_up(struct site *site)
{
    drop_requests(site);
    task_cancel(site->connect_deadline);
    site_connection_close(site->connection);
    site->connection = nullptr;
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

/* Withdraw the site's sub-jobs or fail the job. A `lost` site is given up; any other stays
 * connected while it ends its part. */
static void site_fail(struct site *site, enum failure_reason reason, int code, bool lost,
                      const char *why)
{
    struct error message;

    error_format(&message, "%s", why);
    struct event_fail failure = event_fail_at(site_name(site), reason, code, &message);
    if (!withdraw(site, failure.message)) {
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
    const char *no_proxy = site->setup.sign_on->failure.text;

    if (!site->trouble.text[0])
        run_note_change(site->run);
    error_format(&site->trouble, "site %s: %s", site_name(site),
                 no_proxy[0] && site->setup.route->contact.kind == SITE_AGENT ? no_proxy : why);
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

static void pass_traffic_on(void *context, uint32_t rank, const struct traffic *traffic)
{
    const struct site *site = context;

    site->setup.handlers->traffic(site->setup.context, rank, traffic);
}

void site_resume_output(struct site *site)
{
    site_output_resume(site->output);
}

void site_note_interrupt(struct site *site)
{
    site_output_note_interrupt(site->output);
}

void site_cut_backlog(struct site *site)
{
    site_output_cut_backlog(site->output);
}

void sites_forgive_outage(struct site *const *sites, size_t count, unsigned seconds)
{
    for (size_t i = 0; i < count; i++)
        if (sites[i]->linked)
            return;
    for (size_t i = 0; i < count; i++)
        sites[i]->seconds_unlinked -= MIN(sites[i]->seconds_unlinked, seconds);
}

static void link_answered(void *context)
{
    struct site *site = context;
    struct channel *link = site->link;
    struct error err;
    int started = rest_check_start(link, &err), status = http_status(link);

    if (started == 0)
        return;
    site->link = nullptr;
    if (started > 0) {
        link_replace_streams(overlay_link(site->run->overlay, site->index), link);
        site->setup.handlers->relinking(site->setup.context, site->seconds_unlinked);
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
    int result = rest_take_answer(site->proxy, nullptr, &err);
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
    static const struct channel_handlers handlers = {proxy_answered, nullptr, proxy_answered};
    struct error err;
    char *chain = delegation_sign(site->setup.sign_on->credential, public_key, &err);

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
    site_connection_use_key(site->connection, site->setup.launcher_key);
    task_cancel(site->connect_deadline);
    run_note_change(site->run);
    if (site->run->state->fatal)
        return;
    /* Delegate only once, or a reconnection would undo "gridproxy renew". */
    if (public_key && !site->has_proxy && !json_get_string(status, "started")
        && site->setup.sign_on->credential)
        delegate(site, public_key);
}

static void status_answered(void *context)
{
    struct site *site = context;
    json_t *status = nullptr;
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
        .service = site->setup.route->contact.service,
        .workdir = (char *)site->setup.route->defaults.workdir,
        .address = (char *)site->setup.route->defaults.address,
        .rate = site->setup.route->defaults.bytes_per_second,
        .ports = (char *)site->setup.route->defaults.ports,
        .link_key = (char *)site->setup.link_key,
        .launcher_key = (char *)site->setup.launcher_key,
    };

    return submission_to_json(&header, run->job);
}

/* Send all requests at once: waiting for the site to accept would cost a round trip. */
static void connection_opened(void *context, struct http *http)
{
    static const struct channel_handlers on_status = {status_answered, nullptr, status_answered};
    static const struct channel_handlers on_link = {link_answered, nullptr, link_answered};
    struct site *site = context;

    drop_requests(site);
    if (site->accepted) {
        site->status = request(site, "GET", "", &on_status);
    } else {
        site->status = http_request(http, "POST", "/v1/jobs");
        channel_watch(site->status, &on_status, site);
    }
    rest_send(site->status, site->accepted ? nullptr : write_submission(site));
    site->link = request(site, "POST", site->accepted ? "/link" : "/link?early=1", &on_link);
    site_output_request(site->output, http, !site->accepted);
    if (site->uploads && !site->run->state->sites[site->index].ready && !site->run->state->fatal)
        uploads_connect(site->uploads, http, !site->accepted);
    if (site->reads_stdin)
        stdin_feed_connect(site->setup.stdin_feed, http, site->job.text);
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

/* The time that the user takes over ssh, and that installing takes, is not the site's. */
static bool excuse_delay(struct site *site)
{
    if (!terminal_is_asking() && !site_connection_is_busy(site->connection))
        return false;
    task_after(site->connect_deadline, site->run->options->connect_timeout);
    return true;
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

    if (excuse_delay(site))
        return;
    error_format(&why, "%s within %s; %s, or raise --connect-timeout", cause[0],
                 duration_format(site->run->options->connect_timeout).text, cause[1]);
    site_fail(site, REASON_NETWORK, EXIT_GRIDRUN, true, why.text);
}

static void upload_failed(void *context, const char *why)
{
    site_fail(context, REASON_STAGING, EXIT_GRIDRUN, false, why);
}

struct site *site_create(struct run *run, unsigned index, const struct site_setup *setup)
{
    static const struct site_connection_handlers handlers = {connection_opened, connection_broke};
    static const struct site_output_handlers on_output = {output_broke, widen, pass_traffic_on};
    static const struct uploads_handlers on_uploads = {upload_failed, widen};
    struct site *site = xcalloc(1, sizeof *site);
    struct error err;
    int code;

    *site = (struct site){
        .run = run, .index = index, .job = plan_name_at(&run->plan, index), .setup = *setup};
    site->output = site_output_create(run, index, &on_output, site);
    site->connect_deadline = task_create(run->loop, connect_timed_out, site);
    /* A site that has started its ranks needs no files, which may since have been deleted here. A
     * recovered job that is still queued most likely has its files too, so there an error is
     * ignored. */
    bool supplied = run->state->release && !plan_site_has(&run->plan, index, START_NO_BARRIER);
    if (!supplied
        && !(site->uploads =
                 uploads_create(run, index, setup->sources, &on_uploads, site, &code, &err))
        && !run->is_resumed) {
        run_emit(run, event_failure(REASON_STAGING, code, "%s", err.text));
        return site;
    }
    site->connection =
        site_connection_open(run, index, setup->route, setup->sign_on->tls, &handlers, site);
    site->accepted = run->is_resumed;
    if (site->accepted)
        site_connection_use_key(site->connection, site->setup.launcher_key);
    else if (run->options->connect_timeout)
        task_after(site->connect_deadline, run->options->connect_timeout);
    return site;
}

void site_send_stdin(struct site *site)
{
    struct http *http = site->connection ? site_connection_http(site->connection) : nullptr;

    site->reads_stdin = true;
    if (http)
        stdin_feed_connect(site->setup.stdin_feed, http, site->job.text);
}

/* Whether a link is being made, as after widening. Our last events will need it. */
static bool is_relinking(const struct site *site)
{
    return site->link && site_connection_reach(site->connection) == SITE_AUTHENTICATED;
}

bool site_has_finished(const struct site *site)
{
    return !site->connection
           || (site->run->state->sites[site->index].done && site_output_has_ended(site->output)
               && !is_relinking(site));
}

void site_review(struct site *site)
{
    const struct run *run = site->run;
    const struct site_state *known = &run->state->sites[site->index];
    bool unwanted =
        run->state->fatal || (!known->done && job_state_site_is_over(run->state, site->index));
    /* Keep trying to deliver a cancel to an unreachable site: nothing else may stop its ranks. */
    bool owed_cancel = run->state->release && run_is_cancelled(run) && !known->done;
    bool has_output = run->state->release && job_state_site_takes_part(run->state, site->index);

    site_output_check_size(site->output, known->done ? known->done->output_size : 0);
    if (site_has_finished(site))
        return;
    if ((unwanted || (known->ready && !site->sends_carrier)) && site->uploads)
        uploads_stop(site->uploads);
    offer_carrier(site);
    /* Until TLS is established the site has been told nothing. */
    if ((known->lost && !site->linked)
        || (unwanted && !site->accepted && !site->submissions
            && site_connection_reach(site->connection) != SITE_AUTHENTICATED)
        || (unwanted && !owed_cancel
            && site->seconds_unlinked
                   >= (has_output ? OUTPUT_SILENCE_SECONDS : WIND_UP_SILENCE_SECONDS)))
        site_give_up(site);
}

bool site_is_given_up(const struct site *site)
{
    return !site->connection;
}

struct http *site_linked_connection(const struct site *site)
{
    return site->linked ? site_connection_http(site->connection) : nullptr;
}

void site_keep_connection(struct site *site)
{
    if (site->connection)
        site_connection_keep(site->connection);
}

bool site_kept_output(const struct site *site)
{
    const struct job_state *state = site->run->state;

    return !site->connection && !site_output_has_ended(site->output) && state->release
           && job_state_site_takes_part(state, site->index) && !state->sites[site->index].lost;
}

bool site_has_accepted(const struct site *site)
{
    return site->accepted;
}

bool site_is_staging(const struct site *site)
{
    return site->uploads && uploads_bytes_left(site->uploads) > 0;
}

/* A site's events come right after it accepts the link, and its check-in is among them. */
bool site_has_answered(const struct site *site)
{
    return !site->connection || site_trouble(site) || site->seconds_unlinked > 1
           || (site->linked && site->has_status
               && (site->run->state->sites[site->index].ready || !site->run->state->release));
}

const char *site_trouble(const struct site *site)
{
    bool is_awaited = !site_has_finished(site)
                      || site->setup.handlers->awaits_files(site->setup.context, site->index);

    return site->trouble.text[0] && is_awaited ? site->trouble.text : nullptr;
}

unsigned site_seconds_unreached(const struct site *site)
{
    return site->seconds_unlinked;
}

bool site_refuses_login(const struct site *site)
{
    return site->connection && site_connection_is_refused(site->connection);
}

/* nullptr unless the site's part is in a scheduler's queue. */
static const char *waiting_for(const struct site *site)
{
    const struct event_waiting *waiting = site->run->state->sites[site->index].waiting;

    return waiting ? waiting->waiting_for : nullptr;
}

const char *site_waiting_for(const struct site *site)
{
    const struct job_state *state = site->run->state;

    if (site_trouble(site) || !site->accepted)
        return "network";
    if (state->sites[site->index].ready)
        return state->release ? nullptr : "barrier";
    if (waiting_for(site))
        return waiting_for(site);
    return site_is_staging(site) ? "staging" : "nodes";
}

static void check_queue_time(struct site *site)
{
    double limit = site->run->options->queue_timeout;
    struct error why;

    if (!limit || ++site->seconds_queued <= limit)
        return;
    error_format(&why, "after %s it was still queued, waiting for %s; raise --queue-timeout",
                 duration_format(limit).text, waiting_for(site));
    site_fail(site, REASON_TIMEOUT, EXIT_GRIDRUN, false, why.text);
}

static void check_start_time(struct site *site)
{
    double limit = site->run->options->start_timeout;
    struct error why;

    if (!site->staging_moves)
        site->seconds_preparing++;
    if (!limit || site->seconds_preparing <= limit)
        return;
    error_format(&why, "it was not ready within %s; look at its log, or raise --start-timeout",
                 duration_format(limit).text);
    site_fail(site, REASON_TIMEOUT, EXIT_GRIDRUN, false, why.text);
}

static void check_time_to_start(struct site *site)
{
    const struct event_waiting *waiting = site->run->state->sites[site->index].waiting;

    /* A wait that the user asked for, or that another site causes, is not this site's. */
    if (time_now() < site->run->plan.begin || (waiting_for(site) && waiting->waits_for_others))
        return;
    if (waiting_for(site))
        check_queue_time(site);
    else
        check_start_time(site);
}

void site_tick(struct site *site)
{
    struct run *run = site->run;

    if (task_is_pending(site->connect_deadline))
        excuse_delay(site);
    if (!site->connection || !site->accepted)
        return;
    site_connection_tick(site->connection);
    if (!site->linked)
        site->seconds_unlinked++;
    site->staging_moves = site->uploads && uploads_tick(site->uploads);
    if (run->front->is_stopped)
        site_output_stop(site->output);
    else if (site->linked)
        site_output_request(site->output, site_connection_http(site->connection), false);
    if (site->linked && site->reads_stdin && !run->state->sites[site->index].done
        && stdin_feed_is_cut(site->setup.stdin_feed))
        site_send_stdin(site);
    if ((site->uploads || !run->state->release) && site->linked
        && !run->state->sites[site->index].ready && !run->state->fatal
        && !job_state_site_is_over(run->state, site->index))
        check_time_to_start(site);
    if (!run->state->release && site->seconds_unlinked > run->plan.lease
        && !job_state_may_start_alone(run->state))
        site_fail(site, REASON_NETWORK, EXIT_GRIDRUN, true,
                  job_state_describe_loss(run->state).text);
}

void site_describe_progress(const struct site *site, struct error *text)
{
    uint64_t left = site->uploads ? uploads_bytes_left(site->uploads) : 0;
    uint64_t installed = site->connection ? site_connection_bytes_installed(site->connection) : 0;

    if (job_state_site_is_over(site->run->state, site->index))
        error_format(text, "left out");
    else if (site->run->state->sites[site->index].ready)
        error_format(text, "ready");
    else if (waiting_for(site))
        error_format(text, "queued, waiting for %s", waiting_for(site));
    else if (installed)
        error_format(text, "installing gridrun, %s sent", size_format(installed).text);
    else if (left)
        error_format(text, "staging, %s to go", size_format(left).text);
    else
        error_format(text, site->accepted ? "starting nodes" : "connecting");
}

uint64_t site_staged_bytes(const struct site *site, size_t subjob)
{
    return site->uploads ? uploads_bytes_sent(site->uploads, subjob) : 0;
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
