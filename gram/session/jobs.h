/* A session's view of its subject's jobs. A request about a job is passed to that job's manager,
 * which is recovered if it has ended. */
#ifndef GRAM_SESSION_JOBS_H
#define GRAM_SESSION_JOBS_H

#include "common/io/http.h"
#include "gram/login.h"

#include <jansson.h>

struct jobs *jobs_create(struct event_base *loop, const struct login *login);

/* Take a request about one job. `path` is what follows "/v1/jobs/": the job's name, and perhaps
 * more. */
void jobs_serve(struct jobs *jobs, struct channel *stream, const char *path);

/* Take the stream, and answer it with what the new job's manager says of the job. */
void jobs_answer_submission(struct jobs *jobs, struct channel *stream, const char *name);

/* An array of the records of the subject's jobs. */
json_t *jobs_list(const struct jobs *jobs);

/* Close every connection to a manager, once the loop has passed on what is under way. */
void jobs_close_soon(struct jobs *jobs);

void jobs_destroy(struct jobs *jobs);

#endif
