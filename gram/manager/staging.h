/* The files that a job brings from the submit host: from the cache or by upload, into the job's run
 * folder, and from there to nodes that cannot see it. */
#ifndef GRAM_MANAGER_STAGING_H
#define GRAM_MANAGER_STAGING_H

#include "gram/manager/context.h"

/* Takes what the cache has. Fails the job if the submission's list of files is wrong. */
struct staging *staging_create(struct manager *manager);

/* The positions of the files that must be uploaded. */
json_t *staging_list_missing(const struct staging *staging);

bool staging_is_complete(const struct staging *staging);

/* Take a request that brings the file at this position, or one that asks for it. */
void staging_receive(struct staging *staging, size_t index, struct channel *stream);
void staging_send(struct staging *staging, size_t index, struct channel *stream);

/* For a node: the sub-job's staged program, as a manifest entry with its "index" and its "path" on
 * the head. NULL if it has none. */
json_t *staging_describe_program(const struct staging *staging, size_t subjob);

/* Accepts NULL. */
void staging_destroy(struct staging *staging);

#endif
