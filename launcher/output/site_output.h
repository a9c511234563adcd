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
    /* A rank has ended, and this is what it sent. Only this handler may be called before
     * site_output_create() returns. */
    void (*traffic)(void *context, uint32_t rank, const struct traffic *traffic);
};

/* Resumes from whatever the job's record holds. */
struct site_output *site_output_create(struct run *run, unsigned site,
                                       const struct site_output_handlers *handlers, void *context);

/* Request the remaining output, unless a request is open or the output has ended. Call about once a
 * second. `early` is for a request that is sent along with the submission. */
void site_output_request(struct site_output *output, struct http *http, bool early);

/* Drop the request, so that the site's ranks do not wait for us to read. */
void site_output_stop(struct site_output *output);

/* Call when the front end has room for output again. */
void site_output_resume(struct site_output *output);

/* Call the first at Ctrl-C, and the second from a little later on. If much output has come since,
 * or is still to come, that stops reading for good and tells the user. A rank's last few lines are
 * always waited for, and so is whatever goes to a file. */
void site_output_note_interrupt(struct site_output *output);
void site_output_cut_backlog(struct site_output *output);

/* Report a loss if we got less than `size`: the site's total, or 0 if it has not finished. */
void site_output_check_size(struct site_output *output, uint64_t size);

bool site_output_has_ended(const struct site_output *output);

void site_output_destroy(struct site_output *output);

#endif
