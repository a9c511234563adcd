/* The requests that a manager serves. Each function takes the stream. */
#ifndef GRAM_MANAGER_API_H
#define GRAM_MANAGER_API_H

#include "gram/manager/site_job.h"

/* /v1/jobs/NAME and below: from the job's owner, through a session or with the launcher's key. */
void api_serve_owner(struct manager *manager, struct channel *stream);

/* See gram/node_protocol.h. */
void api_serve_helper(struct manager *manager, struct channel *stream);

#endif
