/* What the two halves of launcher/site.h share: site.c makes the requests, and site_watch.c says
 * how the site stands and keeps its time limits. */
#ifndef LAUNCHER_SITE_CONTEXT_H
#define LAUNCHER_SITE_CONTEXT_H

#include "launcher/site_connection.h"
#include "launcher/site_output.h"
#include "launcher/uploads.h"

struct site {
    struct run *run;
    unsigned index;
    struct plan_name job;
    char *name;
    const char *key;
    struct site_connection *connection; /* NULL once we have given the site up */
    struct uploads *uploads;
    struct task *connect_deadline;
    /* Requests on the present connection. The link is the overlay's once it is accepted. */
    struct channel *status, *link, *proxy;
    struct site_output *output;
    bool accepted, linked, reads_stdin, has_status, has_proxy, staging_moves;
    struct error trouble; /* empty while it is linked */
    unsigned submissions, seconds_preparing, seconds_queued, seconds_unlinked;
};

/* Close the connection, and make no other. */
void site_give_up(struct site *site);

/* Withdraw its sub-jobs or fail the job. A site that is still within reach is left to wind its part
 * up, and one that is `lost` is not. */
void site_fail(struct site *site, enum failure_reason reason, int code, bool lost, const char *why);

#endif
