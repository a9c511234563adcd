/* A site's jobs, as gridadmin shows them. */
#ifndef GRAM_ADMIN_JOB_LIST_H
#define GRAM_ADMIN_JOB_LIST_H

#include "gram/config.h"

#include <jansson.h>

/* An array, oldest first, or nullptr with `err` set. `wanted` is a job's id, with or without the
 * site's number; or nullptr for all. */
json_t *job_list_find(const struct agent_config *config, const char *wanted, bool with_ended,
                      struct error *err);

/* Print such an array on stdout, as a table. */
void job_list_print(const json_t *jobs);

#endif
