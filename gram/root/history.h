/* The jobs that have ended, for gridadmin. Each account has its own record, of bounded size, so
 * that no user's jobs push out another's. */
#ifndef GRAM_ROOT_HISTORY_H
#define GRAM_ROOT_HISTORY_H

#include "gram/root/quota.h"

/* Note that the job has just ended. Best effort: the log has it too. */
void history_add(const struct agent_config *config, const struct quota_entry *entry,
                 uint32_t status);

/* As quota_visit(), for the jobs that ended within the site's `keep`. */
int history_visit(const struct agent_config *config, quota_visitor *visit, void *context,
                  struct error *err);

#endif
