/* The files of the submit host that one site's stdout and stderr are appended to, as they come. */
#ifndef LAUNCHER_APPENDS_H
#define LAUNCHER_APPENDS_H

#include "common/frame.h"
#include "launcher/run.h"

/* Opens the files. A failure to open or to write one fails the job. */
struct appends *appends_create(struct run *run, unsigned site);

/* Turn a record for /dev/stdout or /dev/stderr, and its encoded `header`, into one of that stream.
 */
void appends_divert(struct appends *appends, struct frame *record, unsigned char *header);

/* Give it each of the site's records, from the first. One for such a file is appended, but for what
 * an earlier coordinator of the job has appended already. */
void appends_take(struct appends *appends, struct frame record, const char *body);

void appends_destroy(struct appends *appends);

#endif
