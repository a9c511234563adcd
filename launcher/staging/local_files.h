/* Ranks of a local site work in the caller's own folders, where a file may need no copying. */
#ifndef LAUNCHER_STAGING_LOCAL_FILES_H
#define LAUNCHER_STAGING_LOCAL_FILES_H

#include "launcher/run/run.h"
#include "protocol/files.h"

/* Whether the site is local, and its copy of this input or output is the very file at `path`. */
bool local_file_is_in_place(const struct run *run, const struct job_file *file, const char *path);

/* Whether that may be so at any site, as at one that shares this host's folders. The file need not
 * exist. */
bool local_file_may_be_in_place(const struct run *run, const struct job_file *file);

/* Fails if the site is local, and an input that keeps its name would replace other content there.
 */
int local_file_check_input(const struct run *run, const struct job_file *file, struct error *err);

#endif
