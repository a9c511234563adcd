/* Removing an ended job, and the account's cache, at its owner's request. Nothing is touched but
 * the job's folder in the spool and a working directory that bears the job's name. */
#ifndef GRAM_SPOOL_JOB_REMOVAL_H
#define GRAM_SPOOL_JOB_REMOVAL_H

#include "common/io/rest.h"
#include "gram/login.h"

/* Answer the request of protocol/removal.h. Its `part` is the job's name. This blocks. */
void job_removal_serve(const struct login *login, const struct rest_request *request);

/* Empty the cache, unless the query has "dry_run", and answer with its size in "bytes". */
void job_removal_serve_cache(const struct login *login, struct channel *stream);

#endif
