/* The files that one site gets from the submit host. It can ask only for these, by position. */
#ifndef LAUNCHER_UPLOADS_H
#define LAUNCHER_UPLOADS_H

#include "common/http.h"
#include "launcher/run.h"

/* Read the files of the site's sub-jobs for their digests. `failed` is called, from the loop, if
 * one cannot be sent. Returns NULL with `err` and errno set on failure. */
struct uploads *uploads_create(struct run *run, unsigned site,
                               void (*failed)(void *context, const char *why), void *context,
                               struct error *err);

/* For the submission. */
json_t *uploads_manifest(const struct uploads *uploads);

/* Send those whose positions the site has listed, in place of any that are under way. */
void uploads_send(struct uploads *uploads, struct http *http, const json_t *missing);

/* The bytes sent so far for one sub-job, or for all; and those still to send. */
#define UPLOADS_ALL SIZE_MAX
uint64_t uploads_bytes_sent(const struct uploads *uploads, size_t subjob);
uint64_t uploads_bytes_left(const struct uploads *uploads);

/* Give up those that are under way. */
void uploads_stop(struct uploads *uploads);

/* Accepts NULL. */
void uploads_destroy(struct uploads *uploads);

#endif
