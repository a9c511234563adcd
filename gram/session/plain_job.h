/* A job as a program other than gridrun submits it (docs/api.md): sub-jobs for this site alone,
 * which start at once and need no launcher. */
#ifndef GRAM_SESSION_PLAIN_JOB_H
#define GRAM_SESSION_PLAIN_JOB_H

#include "common/util/error.h"

#include <jansson.h>

bool plain_job_is(const json_t *body);

/* Turn a plain job into the submission that a launcher would have sent, with a new id. Returns
 * nullptr with `err` set if it is malformed. */
json_t *plain_job_to_submission(json_t *body, struct error *err);

#endif
