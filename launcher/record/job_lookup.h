/* Finding the job that a user's word means: an id, a name, or the start of an id, in that order.
 * A name means the newest job that has it. */
#ifndef LAUNCHER_RECORD_JOB_LOOKUP_H
#define LAUNCHER_RECORD_JOB_LOOKUP_H

#include "launcher/record/job_record.h"

/* Open the record of the job that `word` means. Returns nullptr with `err` set on failure. */
struct job_record *job_lookup_open(const char *word, struct error *err);

/* The same among `jobs`, an array of objects that have "name", "submitted" and an id under
 * `id_key`. Returns 1 with `*id` pointing into `jobs`; 0 if there is none; or -1 with `err` set if
 * the word starts the ids of several. A site's ids for parts of one job count as one. */
int job_lookup_among(const json_t *jobs, const char *id_key, const char *word, const char **id,
                     struct error *err);

/* An array of the status of every record that can be read. */
json_t *job_lookup_all(void);

#endif
