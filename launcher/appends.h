/* The files of the submit host that one site's stdout and stderr are appended to, as they come. */
#ifndef LAUNCHER_APPENDS_H
#define LAUNCHER_APPENDS_H

#include "common/frame.h"
#include "launcher/run.h"

/* Opens the files. A failure to open or to write one fails the job. */
struct appends *appends_create(struct run *run, unsigned site);

/* Append an OUTPUT_TO_FILE record, whose header and body are at `bytes`, if it names such a file of
 * the job. One for /dev/stdout or /dev/stderr is instead turned into a record of that stream. */
void appends_take(struct appends *appends, struct frame *record, unsigned char *bytes);

void appends_destroy(struct appends *appends);

#endif
