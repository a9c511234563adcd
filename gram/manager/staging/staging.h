/* The job's files at the site: in before the barrier, and out after the ranks have ended. */
#ifndef GRAM_MANAGER_STAGING_STAGING_H
#define GRAM_MANAGER_STAGING_STAGING_H

#include "common/rest.h"
#include "gram/manager/site_job.h"

/* Needs the manager's programs. Refuses each sub-job whose files cannot be staged. */
struct staging *staging_create(struct manager *manager);

/* The steps of a job, in order. Those that return a truth value are repeated, whenever the manager
 * is woken, until it is true. Winding up, once the nodes have finished, may follow any step. */
bool staging_bring_in(struct staging *staging);
void staging_check_in(struct staging *staging, json_t *ready);
bool staging_wind_up(struct staging *staging);

/* Tidy up as far as is safe, and return the members of the done event. */
json_t *staging_conclude(struct staging *staging);

/* Call whenever the manager is woken. */
void staging_review(struct staging *staging);

/* For a node: the sub-job's "files", each with "index", "role", "path" and perhaps "marker". */
json_t *staging_describe(const struct staging *staging, size_t subjob, bool has_first_rank);
time_t staging_stamp(const struct staging *staging);

/* Any message from a node. */
void staging_hear_node(struct staging *staging, size_t node, const json_t *message);

/* Whether the node has no ranks any more, and is busy with their files. */
bool staging_has_node(const struct staging *staging, size_t node);

/* Output records on their way to the spool: divert those that the job sends to files. */
void staging_divert_output(struct staging *staging, struct evbuffer *records);

/* The launcher's requests below ".../inputs" (gass/piece.h), and a helper's below "/files"
 * (gram/node_protocol.h). `path` is what follows that. Both take the stream. */
void staging_serve_owner(struct staging *staging, struct channel *stream, const char *path);
void staging_serve_helper(struct staging *staging, struct channel *stream, const char *path);

/* Accepts NULL. */
void staging_destroy(struct staging *staging);

#endif
