/* The job's files at the site: in before the barrier, and out after the ranks have ended. */
#ifndef GRAM_MANAGER_STAGING_STAGING_H
#define GRAM_MANAGER_STAGING_STAGING_H

#include "common/io/rest.h"
#include "gass/output/spool.h"
#include "gram/manager/staging/staged_files.h"

/* Refuses each sub-job whose files cannot be staged. */
struct staging *staging_create(struct site_job *job, struct site_subjobs *subjobs,
                               const struct job_proxy *proxy, struct spool *output,
                               const struct staging_handlers *handlers, void *context);

/* The steps of a job, in order. Repeat those that return a bool, whenever the manager is woken,
 * until they return true. staging_wind_up() may follow any step, once the nodes have finished. */
bool staging_bring_in(struct staging *staging);
void staging_check_in(struct staging *staging, struct event_ready *ready);
bool staging_wind_up(struct staging *staging);

/* Tidy up as far as is safe, and give the event its notes and results. */
void staging_conclude(struct staging *staging, struct event_done *done);

/* Call whenever the manager is woken. */
void staging_review(struct staging *staging);

/* Fill in the sub-job's program with its files, as `describe` in struct nodes_handlers must. */
bool staging_describe(const struct staging *staging, size_t subjob, bool has_first_rank,
                      struct node_program *program);
time_t staging_stamp(const struct staging *staging);

void staging_hear_ready(struct staging *staging, size_t node, const struct node_ready *message);
void staging_add_note(struct staging *staging, const char *node, const char *text);

/* True if the node's ranks have ended and it has asked for its turn to send their files. */
bool staging_has_node(const struct staging *staging, size_t node);

/* Output records on their way to the spool: divert those that the job sends to files. */
void staging_divert_output(struct staging *staging, struct evbuffer *records);

/* The launcher's requests below ".../inputs" (gass/cache/piece.h), and a helper's below "/files"
 * (gram/node_protocol.h). `path` is what follows that. Both take the stream. */
void staging_serve_owner(struct staging *staging, struct channel *stream, const char *path);
void staging_serve_helper(struct staging *staging, struct channel *stream, const char *path);

/* Accepts nullptr. */
void staging_destroy(struct staging *staging);

#endif
