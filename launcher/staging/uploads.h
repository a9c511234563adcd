/* Sending one site the pieces that its cache lacks (gass/cache/piece.h). After a break, it carries
 * on with those that have not arrived. */
#ifndef LAUNCHER_STAGING_UPLOADS_H
#define LAUNCHER_STAGING_UPLOADS_H

#include "common/io/http.h"
#include "launcher/run/run.h"
#include "launcher/staging/sources.h"

/* Both are called from the loop. */
struct uploads_handlers {
    void (*failed)(void *context, const char *why); /* a file cannot be sent */
    task_function *flooded;                         /* much is waiting to be sent */
};

/* On failure, returns nullptr with `err` set and gridrun's exit status in `*code`. */
struct uploads *uploads_create(const struct run *run, unsigned site, struct sources *sources,
                               const struct uploads_handlers *handlers, void *context, int *code,
                               struct error *err);

/* Start, or go on, over this connection. `early` if the submission is still on its way.
 * After the release, only the carrier is left for the site to ask for. */
void uploads_connect(struct uploads *uploads, struct http *http, bool early);

/* Call once a second. Returns whether the site's staging has got any further. */
bool uploads_tick(struct uploads *uploads);

/* The bytes of files' content that were sent for a sub-job. */
uint64_t uploads_bytes_sent(const struct uploads *uploads, size_t subjob);

/* The bytes that the site has asked for and not yet received. */
uint64_t uploads_bytes_left(const struct uploads *uploads);

/* Give up what is under way. */
void uploads_stop(struct uploads *uploads);

/* Accepts nullptr. */
void uploads_destroy(struct uploads *uploads);

#endif
