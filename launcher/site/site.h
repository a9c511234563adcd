/* The coordinator's dealings with one site: submitting, delegating, staging, and reading the
 * output. If the site cannot take part, this withdraws its sub-jobs if they are loose, or fails the
 * job. */
#ifndef LAUNCHER_SITE_SITE_H
#define LAUNCHER_SITE_SITE_H

#include "common/io/http.h"
#include "gass/output/output_record.h"
#include "launcher/run/run.h"
#include "launcher/site/sign_on.h"
#include "launcher/site/sites_conf.h"

struct site_handlers {
    void (*traffic)(void *context, uint32_t rank, const struct traffic *traffic);
    /* The site is about to count as linked again, after this long. */
    void (*relinking)(void *context, unsigned seconds);
    bool (*awaits_files)(void *context, unsigned site); /* some of its outputs have yet to come */
};

/* All that it points at must outlive the site. */
struct site_setup {
    const struct site_route *route;
    const struct sign_on *sign_on;
    const char *link_key, *launcher_key;
    struct sources *sources;
    struct stdin_feed *stdin_feed;
    const struct site_handlers *handlers;
    void *context;
};

/* Connects and submits, from the loop. */
struct site *site_create(struct run *run, unsigned index, const struct site_setup *setup);

/* Do not hold `seconds` against any of the sites if none is linked: the trouble was this host's. */
void sites_forgive_outage(struct site *const *sites, size_t count, unsigned seconds);

/* Its own name once it has answered, and its contact until then. */
const char *site_name(const struct site *site);

/* From now on, send it the user's stdin. */
void site_send_stdin(struct site *site);

/* Stop waiting for it, if the job's state says so. */
void site_review(struct site *site);

/* Whether it has taken the job; whether it still lacks files; whether there is nothing more to wait
 * for from it. */
bool site_has_accepted(const struct site *site);
bool site_is_staging(const struct site *site);
bool site_has_finished(const struct site *site);

/* Whether we have stopped trying to reach it; the connection to it, or NULL while none works. */
bool site_is_given_up(const struct site *site);
struct http *site_linked_connection(const struct site *site);

/* What is asked of it from now on cannot resume, so its connection must not be widened. */
void site_keep_connection(struct site *site);

/* Whether we stopped waiting for its output, though the job's failure does not say so. */
bool site_kept_output(const struct site *site);

/* For a run that was recovered: whether it has said how the job stands, or an attempt has failed.
 */
bool site_has_answered(const struct site *site);

/* Why it cannot be reached, as a message, or NULL; and for how long. */
const char *site_trouble(const struct site *site);
unsigned site_seconds_unreached(const struct site *site);

/* Whether that is because it refused our ssh login. */
bool site_refuses_login(const struct site *site);

/* For the report: "network", "staging", "nodes", "barrier", a scheduler's reason, or NULL. */
const char *site_waiting_for(const struct site *site);

/* What it is doing before the release, in a few words. */
void site_describe_progress(const struct site *site, struct error *text);

/* What was uploaded for this sub-job. */
uint64_t site_staged_bytes(const struct site *site, size_t subjob);

/* The front end has room for output again; the overlay's link to the site has changed. */
void site_resume_output(struct site *site);
void site_review_link(struct site *site);

/* Call once a second. */
void site_tick(struct site *site);

/* Sends what is waiting. */
void site_destroy(struct site *site);

#endif
