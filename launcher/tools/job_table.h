/* gridstat's list of jobs. */
#ifndef LAUNCHER_TOOLS_JOB_TABLE_H
#define LAUNCHER_TOOLS_JOB_TABLE_H

#include <jansson.h>

/* Sort an array of statuses, or of a site's records, by their time of submission. */
void job_table_sort(json_t *jobs);

/* Print these sorted statuses: those that have not ended and, unless `all`, only the last few of
 * the rest. Members are added to them. */
void job_table_print(json_t *jobs, bool all);

/* Print all these records of a site. */
void job_table_print_site(json_t *jobs);

#endif
