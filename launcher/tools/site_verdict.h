/* Learning how a job ended from its sites alone, which changes nothing here or there. */
#ifndef LAUNCHER_TOOLS_SITE_VERDICT_H
#define LAUNCHER_TOOLS_SITE_VERDICT_H

#include "protocol/plan.h"

/* Returns 1 if the job has ended, having put how into `status`; 0 if it has not; or -1 with `err`
 * set if no site answers. */
int site_verdict_ask(const struct plan *plan, json_t *status, struct error *err);

#endif
