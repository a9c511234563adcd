/* The copies that gridfetch has completed, kept in the job's record for gridclean. */
#ifndef LAUNCHER_RECORD_RECEIPTS_H
#define LAUNCHER_RECORD_RECEIPTS_H

#include "launcher/record/job_record.h"
#include "protocol/removal.h"

/* Note a copy from `site` into the folder `target`. It replaces an earlier one of the same files.
 * Best effort: without it, the files merely count as unfetched. */
void receipts_add(const struct job_record *record, unsigned site, const struct receipt *receipt,
                  const char *target);

/* Add the site's receipts to `removal`, once their copies have been forced to disk. */
void receipts_recall(const struct job_record *record, unsigned site, struct removal *removal);

#endif
