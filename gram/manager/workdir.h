/* Serving a job's working directories to its owner, during the run or after it. */
#ifndef GRAM_MANAGER_WORKDIR_H
#define GRAM_MANAGER_WORKDIR_H

#include "common/rest.h"
#include "gram/manager/site_job.h"

/* For POST /v1/jobs/NAME/fetch?subjob=K&fingerprint=F&offset=N, whose body has a "path" within that
 * sub-job's directory. The answer is as gass/courier.h sends it. `context` is the manager. */
void workdir_send(void *context, const struct rest_request *request);

#endif
