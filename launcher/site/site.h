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
    /* The site is about to be linked again, after `seconds` without a link. */
    void (*relinking)(void *context, unsigned seconds);
    bool (*awaits_files)(void *context, unsigned site); /* some of its outputs have yet to come */
};

/* Everything that this points at must outlive the site. */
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

/* If no site is linked, the outage was this host's: take `seconds` off their time unreached. */
void sites_forgive_outage(struct site *const *sites, size_t count, unsigned seconds);

/* The site's own name once it has answered, and its contact until then. */
const char *site_name(const struct site *site);

/* Start sending the user's stdin to this site. */
void site_send_stdin(struct site *site);

/* Stop waiting for the site, if the job's state says that it is lost or not needed. */
void site_review(struct site *site);

/* Whether the site has accepted the job. */
bool site_has_accepted(const struct site *site);

/* Whether the site still waits for files from this host. */
bool site_is_staging(const struct site *site);

/* Whether there is nothing more to wait for from the site. */
bool site_has_finished(const struct site *site);

/* Whether we have stopped trying to reach the site. */
bool site_is_given_up(const struct site *site);

/* The connection to the site, or nullptr while none works. */
struct http *site_linked_connection(const struct site *site);

/* Stop widening the connection. Call before a request that cannot resume on a new one. */
void site_keep_connection(struct site *site);

/* Whether we gave the site up with output unread, and the job's failure does not say it is lost. */
bool site_kept_output(const struct site *site);

/* For a recovered run: whether the site has said how the job stands, or could not be reached. */
bool site_has_answered(const struct site *site);

/* Why the site cannot be reached, as a message, or nullptr. */
const char *site_trouble(const struct site *site);

/* How long the site has been out of reach. */
unsigned site_seconds_unreached(const struct site *site);

/* Whether the site is out of reach because it refused our ssh login. */
bool site_refuses_login(const struct site *site);

/* For the report: "network", "staging", "nodes", "barrier", a scheduler's reason, or nullptr. */
const char *site_waiting_for(const struct site *site);

/* What the site is doing before the release, in a few words. */
void site_describe_progress(const struct site *site, struct error *text);

/* What was uploaded for this sub-job. */
uint64_t site_staged_bytes(const struct site *site, size_t subjob);

/* Call when the front end has room for output again. */
void site_resume_output(struct site *site);

/* See site_output_note_interrupt() and site_output_cut_backlog(). */
void site_note_interrupt(struct site *site);
void site_cut_backlog(struct site *site);

/* Call when the overlay's link to the site has changed. */
void site_review_link(struct site *site);

/* Call once a second. */
void site_tick(struct site *site);

/* Data that is still queued for the site is sent. */
void site_destroy(struct site *site);

#endif
