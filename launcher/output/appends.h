/* The files of the submit host that one site's stdout and stderr are appended to, as they come:
 * those of --output and --error, and those that the job names.
 *
 * Each file has its own place in the site's output, which the job's record keeps. One that cannot
 * be written is reported as missing (launcher/run/run.h) and falls behind; the others go on. */
#ifndef LAUNCHER_OUTPUT_APPENDS_H
#define LAUNCHER_OUTPUT_APPENDS_H

#include "common/io/frame.h"
#include "launcher/run/run.h"

/* Whether the file of --output or --error is written here, and not by the front end. Accepts
 * nullptr.
 */
bool appends_serve_option(const struct options *options, const char *path);

/* Opens the files. If one cannot be opened, a new job fails; a recovered job reports it missing. */
struct appends *appends_create(struct run *run, unsigned site);

/* Retype a record for /dev/stdout or /dev/stderr, and its encoded `header`, as that stream. */
void appends_divert(struct appends *appends, struct frame *record, unsigned char *header);

/* Whether records of this type go to a file. */
bool appends_claim(const struct appends *appends, uint32_t type);

/* The lowest offset that any writable file needs, or UINT64_MAX if there is no such file. */
uint64_t appends_wanted(const struct appends *appends);

/* The same for the files that cannot be written. */
uint64_t appends_overdue(const struct appends *appends);

/* Buffer one record. Pass all the site's records in order, from appends_wanted() or earlier. */
void appends_take(struct appends *appends, uint64_t offset, struct frame record, const char *body);

/* Write what is buffered. `offset` is that of the next record. */
void appends_flush(struct appends *appends, uint64_t offset);

/* The output ends at `offset`: write unfinished lines too. */
void appends_finish(struct appends *appends, uint64_t offset);

/* The output before `offset` is gone. Files that needed it report the loss. */
void appends_skip(struct appends *appends, uint64_t offset);

/* Reopen the files that could not be written. That may lower appends_wanted(). */
void appends_retry(struct appends *appends);

void appends_destroy(struct appends *appends);

#endif
