/* Removing an account's old jobs from the spool. Runs under that account. */
#ifndef GRAM_SPOOL_SPOOL_GC_H
#define GRAM_SPOOL_SPOOL_GC_H

/* True if spool_gc_run() has not run on `folder` in the last hour. */
bool spool_gc_is_due(const char *folder);

/* Remove each job in the account's `folder` that has no manager and ended more than `keep` seconds
 * ago, or `keep_unfetched` if nobody has collected its result. */
void spool_gc_run(const char *folder, double keep, double keep_unfetched);

#endif
