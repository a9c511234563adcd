/* Ranks' output that the job sends to files or URLs. It is appended in whole lines, as it comes: to
 * a file at the site, to one that is stored at the URL later, or through the spool to the submit
 * host. */
#ifndef GRAM_MANAGER_STAGING_REDIRECTS_H
#define GRAM_MANAGER_STAGING_REDIRECTS_H

#include "gass/output/spool.h"
#include "gram/manager/staging/staged_files.h"

/* Opens the files, or refuses their sub-jobs. */
struct redirects *redirects_create(struct staged_files *staging);

/* Write out the redirected output in `records`, which holds whole records, and leave there only
 * what belongs in the spool. */
void redirects_divert(struct redirects *redirects, struct evbuffer *records);

/* Write the lines that ranks left unfinished. */
void redirects_flush(struct redirects *redirects, struct spool *output);

void redirects_destroy(struct redirects *redirects);

#endif
