/* Reading a job's output from its sites as an observer (gass/output/spool.h), which the job never
 * notices.
 */
#ifndef LAUNCHER_TOOLS_SITE_READING_H
#define LAUNCHER_TOOLS_SITE_READING_H

#include "common/io/frame.h"
#include "protocol/plan.h"

struct site_reading_handlers {
    void (*record)(void *context, unsigned site, struct frame record, const char *body);
    /* No more has come for now. Returns whether to go on. */
    bool (*pause)(void *context);
    /* The site has dropped the next `size` bytes. */
    void (*gap)(void *context, unsigned site, uint64_t size);
    /* Unless nullptr, called once all has been read that the sites had when they were asked. */
    void (*caught_up)(void *context);
};

/* Offsets in one site's output. With UINT64_MAX for `to`, it is followed until it ends. */
struct site_range {
    unsigned site;
    uint64_t from, to;
    bool may_be_unknown; /* it is no failure if the site never had the job */
};

/* Read all the ranges at once, advancing each one's `from`. Returns 0, or -1 with `err` set if any
 * could not be read. */
int site_reading_run(const struct plan *plan, struct site_range *ranges, size_t count,
                     const struct site_reading_handlers *handlers, void *context,
                     struct error *err);

#endif
