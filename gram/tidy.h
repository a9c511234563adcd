/* Removing an account's old jobs from the spool. Runs under that account. */
#ifndef GRAM_TIDY_H
#define GRAM_TIDY_H

/* Remove each job in the account's `folder` that has no manager and ended more than `keep` seconds
 * ago, or `keep_unfetched` if nobody has collected its result. */
void tidy_jobs(const char *folder, double keep, double keep_unfetched);

#endif
