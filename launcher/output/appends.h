/* The files of the submit host that one site's stdout and stderr are appended to, as they come:
 * those of --output and --error, and those that the job names.
 *
 * Each file has its own place in the site's output, which the job's record keeps. One that cannot
 * be written is reported as missing (launcher/run/run.h) and falls behind; the others go on. */
#ifndef LAUNCHER_OUTPUT_APPENDS_H
#define LAUNCHER_OUTPUT_APPENDS_H

#include "common/io/frame.h"
#include "launcher/run/run.h"

/* Whether the file of --output or --error is written here, and not by the front end. Accepts NULL.
 */
bool appends_serve_option(const struct options *options, const char *path);

/* Opens the files. One that does not open fails a new job, which has run nowhere yet. */
struct appends *appends_create(struct run *run, unsigned site);

/* Turn a record for /dev/stdout or /dev/stderr, and its encoded `header`, into one of that stream.
 */
void appends_divert(struct appends *appends, struct frame *record, unsigned char *header);

/* Whether records of this type go to a file. */
bool appends_claim(const struct appends *appends, uint32_t type);

/* The first offset that a file needs, among those that can be written or among the others.
 * UINT64_MAX if there is no such file. */
uint64_t appends_wanted(const struct appends *appends);
uint64_t appends_overdue(const struct appends *appends);

/* Give it each of the site's records from appends_wanted() on, or from earlier. Nothing is written
 * before the flush, which is told the offset that comes next. */
void appends_take(struct appends *appends, uint64_t offset, struct frame record, const char *body);
void appends_flush(struct appends *appends, uint64_t offset);

/* The output ends at `offset`: write unfinished lines too. */
void appends_finish(struct appends *appends, uint64_t offset);

/* The output before `offset` is gone. Files that needed it report the loss. */
void appends_skip(struct appends *appends, uint64_t offset);

/* Try the files that could not be written again. That may lower appends_wanted(). */
void appends_retry(struct appends *appends);

void appends_destroy(struct appends *appends);

#endif
