/* Sites for the sub-jobs that name none. Functions return 0, or -1 with `err` set. */
#ifndef LAUNCHER_CLI_DESCRIBE_SITES_H
#define LAUNCHER_CLI_DESCRIBE_SITES_H

#include "launcher/cli/options_command.h"

/* Fill `shared` with the sites of sub-jobs that have neither a contact nor -hosts of their own.
 * If the job has no site but "here", set options.local. */
int describe_find_sites(struct command *command, struct job *job, struct machines *shared,
                        struct error *err);

/* Deal those sub-jobs' ranks over their sites, splitting sub-jobs where ranks change site, and give
 * a count to those without one. A job for a single local site is left without contacts. */
int describe_deal(struct command *command, struct machines *shared, struct job *job,
                  struct error *err);

/* Give every sub-job of a local job a contact, spelt the same for all that share a site. */
void describe_name_local_sites(struct job *job);

/* Add a sub-job's size to `*bytes`. Fails if the total passes JOB_MAX_BYTES. */
int describe_count_bytes(size_t *bytes, const struct subjob *subjob, struct error *err);

#endif
