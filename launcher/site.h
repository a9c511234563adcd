/* The coordinator's dealings with one site: submitting, delegating, staging, and reading the
 * output. If the site cannot take part, this withdraws its sub-jobs if they are loose, or fails the
 * job. */
#ifndef LAUNCHER_SITE_H
#define LAUNCHER_SITE_H

#include "launcher/run.h"

/* Connects and submits, from the loop. */
struct site *site_create(struct run *run, unsigned index);

/* Its own name once it has answered, and its contact until then. */
const char *site_name(const struct site *site);

/* From now on, send it the user's stdin. */
void site_send_stdin(struct site *site);

/* Whether there is nothing more to wait for from it. Stops waiting where the job's state says so.
 */
bool site_has_finished(struct site *site);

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
