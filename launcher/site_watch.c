#include "common/json.h"
#include "common/terminal.h"
#include "common/units.h"
#include "launcher/downloads.h"
#include "launcher/site.h"
#include "launcher/site_context.h"
#include "launcher/stdin_feed.h"

/* Once the job has failed, a site that is this silent is not waited for; the second is for one that
 * may have output, and covers a few attempts to reconnect. */
enum { WIND_UP_SILENCE_SECONDS = 4, OUTPUT_SILENCE_SECONDS = 15 };

/* The link is about to be there, as after widening, and our last words will need it. */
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
    /* A cancel is kept for a site that cannot be reached: nothing else may ever stop its ranks. */
    bool owed_cancel = run->state->release && run_is_cancelled(run) && !known->done;
    bool has_output = run->state->release && job_state_site_takes_part(run->state, site->index);

    site_output_check_size(site->output, known->done ? known->done->output_size : 0);
    if (site_has_finished(site))
        return;
    if ((unwanted || known->ready) && site->uploads)
        uploads_stop(site->uploads);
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
    return site->linked ? site_connection_http(site->connection) : NULL;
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

/* Its events follow the answer to the link at once, and a site that has any has checked in. */
bool site_has_answered(const struct site *site)
{
    return !site->connection || site_trouble(site) || site->seconds_unlinked > 1
           || (site->linked && site->has_status
               && (site->run->state->sites[site->index].ready || !site->run->state->release));
}

const char *site_trouble(const struct site *site)
{
    bool is_awaited =
        !site_has_finished(site) || downloads_await(site->run->downloads, site->index);

    return site->trouble.text[0] && is_awaited ? site->trouble.text : NULL;
}

unsigned site_seconds_unreached(const struct site *site)
{
    return site->seconds_unlinked;
}

bool site_refuses_login(const struct site *site)
{
    return site->connection && site_connection_is_refused(site->connection);
}

/* NULL unless the site's part is in a scheduler's queue. */
static const char *waiting_for(const struct site *site)
{
    const struct event_waiting *waiting = site->run->state->sites[site->index].waiting;

    return waiting ? waiting->waiting_for : NULL;
}

const char *site_waiting_for(const struct site *site)
{
    const struct job_state *state = site->run->state;

    if (site_trouble(site) || !site->accepted)
        return "network";
    if (state->sites[site->index].ready)
        return state->release ? NULL : "barrier";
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

    site->seconds_preparing += !site->staging_moves;
    if (!limit || site->seconds_preparing <= limit)
        return;
    error_format(&why, "it was not ready within %s; look at its log, or raise --start-timeout",
                 duration_format(limit).text);
    site_fail(site, REASON_TIMEOUT, EXIT_GRIDRUN, false, why.text);
}

void site_tick(struct site *site)
{
    struct run *run = site->run;

    /* The time that the user takes to answer ssh is not the site's. */
    if (task_is_pending(site->connect_deadline) && terminal_is_asking())
        task_after(site->connect_deadline, run->options->connect_timeout);
    if (!site->connection || !site->accepted)
        return;
    site_connection_tick(site->connection);
    site->seconds_unlinked += !site->linked;
    site->staging_moves = site->uploads && uploads_tick(site->uploads);
    if (run->front_is_stopped)
        site_output_stop(site->output);
    else if (site->linked)
        site_output_request(site->output, site_connection_http(site->connection), false);
    if (site->linked && site->reads_stdin && !run->state->sites[site->index].done
        && stdin_feed_is_cut(run->stdin_feed))
        site_send_stdin(site);
    if ((site->uploads || !run->state->release) && site->linked
        && !run->state->sites[site->index].ready && !run->state->fatal
        && !job_state_site_is_over(run->state, site->index))
        (waiting_for(site) ? check_queue_time : check_start_time)(site);
    if (!run->state->release && site->seconds_unlinked > run->plan.lease)
        site_fail(site, REASON_NETWORK, EXIT_GRIDRUN, true,
                  job_state_describe_loss(run->state).text);
}

void site_describe_progress(const struct site *site, struct error *text)
{
    uint64_t left = site->uploads ? uploads_bytes_left(site->uploads) : 0;

    if (job_state_site_is_over(site->run->state, site->index))
        error_format(text, "left out");
    else if (site->run->state->sites[site->index].ready)
        error_format(text, "ready");
    else if (waiting_for(site))
        error_format(text, "queued, waiting for %s", waiting_for(site));
    else if (left)
        error_format(text, "staging, %s to go", size_format(left).text);
    else
        error_format(text, site->accepted ? "starting nodes" : "connecting");
}

uint64_t site_staged_bytes(const struct site *site, size_t subjob)
{
    return site->uploads ? uploads_bytes_sent(site->uploads, subjob) : 0;
}
