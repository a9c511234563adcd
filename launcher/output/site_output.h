/* Reading one site's output by offset, across connections, for the front end, the files that the
 * user named, and a detached job's record. Trouble with any of them never fails the job: what could
 * not be stored is reported (launcher/run/run.h), stays at the site, and is asked for again. */
#ifndef LAUNCHER_OUTPUT_SITE_OUTPUT_H
#define LAUNCHER_OUTPUT_SITE_OUTPUT_H

#include "common/io/http.h"
#include "gass/output/output_record.h"
#include "launcher/run/run.h"

struct site_output_handlers {
    task_function *broke;   /* a request has failed */
    task_function *flooded; /* a rank is writing as fast as it can */
    /* A rank has ended, and this is what it sent. Alone of these, it may come before create
     * returns. */
    void (*traffic)(void *context, uint32_t rank, const struct traffic *traffic);
};

/* Goes on from whatever the record holds. */
struct site_output *site_output_create(struct run *run, unsigned site,
                                       const struct site_output_handlers *handlers, void *context);

/* Ask for the rest, unless that is under way or there is none. Call it about once a second. `early`
 * is for a request that goes with the submission. */
void site_output_request(struct site_output *output, struct http *http, bool early);

/* Give the request up. The site's ranks then no longer wait for us. */
void site_output_stop(struct site_output *output);

/* The front end has room again. */
void site_output_resume(struct site_output *output);

/* The site says that it wrote this much, or 0 if it has not finished. */
void site_output_check_size(struct site_output *output, uint64_t size);

bool site_output_has_ended(const struct site_output *output);

void site_output_destroy(struct site_output *output);

#endif
