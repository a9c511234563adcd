/* The job's report, as --report writes it. */
#ifndef LAUNCHER_COORDINATOR_REPORT_H
#define LAUNCHER_COORDINATOR_REPORT_H

#include "gass/output/output_record.h"
#include "launcher/run/run.h"
#include "launcher/site/site.h"

enum { REPORT_VERSION = 1 };

/* Notes the time of submission. Traffic is kept only if the report is `wanted`. */
struct report *report_create(bool wanted);

/* When the job was first submitted, in seconds since the epoch. */
double report_submitted(const struct report *report);

/* Set the sites that the report asks about sub-jobs. They must outlive the report's last use. */
void report_set_sites(struct report *report, struct site *const *sites);

void report_note_start(struct report *report, double time);

/* Add what this rank sent, as its traffic record gives it. */
void report_add_traffic(struct report *report, uint32_t rank, const struct traffic *traffic);

/* Carry over what only an earlier coordinator knew, from the report that it left. Accepts nullptr.
 */
void report_resume(struct report *report, json_t *earlier);

/* Build the report. `ending` is the ended job's first failure, or nullptr for the report so far. */
json_t *report_describe(const struct report *report, const struct run *run,
                        const struct failure *ending);

int report_write(const struct report *report, const struct run *run, const struct failure *ending,
                 const char *path, struct error *err);

/* Write the report of a job that could not even be read. */
int report_write_refusal(const char *path, const char *why, struct error *err);

/* Accepts nullptr. */
void report_destroy(struct report *report);

#endif
