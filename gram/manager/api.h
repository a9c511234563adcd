/* The requests that a manager serves. Each function takes ownership of the stream. */
#ifndef GRAM_MANAGER_API_H
#define GRAM_MANAGER_API_H

#include "gram/manager/job_proxy.h"
#include "gram/manager/nodes/nodes.h"
#include "gram/manager/nodes/stdin_relay.h"
#include "gram/manager/staging/staging.h"

/* What the requests act on. A recovered manager has no proxy and no staging. */
struct api {
    struct site_job *job;
    struct spool *output;
    struct stdin_relay *input;
    struct job_proxy *proxy;
    struct staging *staging;
    struct nodes *nodes;
};

/* /v1/jobs/NAME and below: from the job's owner, through a session or with the launcher's key. */
void api_serve_owner(struct api *api, struct channel *stream);

/* See gram/node_protocol.h. */
void api_serve_helper(struct api *api, struct channel *stream);

#endif
