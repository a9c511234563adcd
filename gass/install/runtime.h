/* The runtime: what a site runs of gridrun, with every library that it needs, in one folder that
 * gridrun put there itself. docs/installing.md describes its layout. */
#ifndef GASS_INSTALL_RUNTIME_H
#define GASS_INSTALL_RUNTIME_H

#include "common/util/error.h"

/* How the name of such a folder starts. */
#define RUNTIME_PREFIX "gridrun-runtime-"

/* The name of the runtime that this installation sends, to free. It changes with the content. Only
 * one `with_urls` has libcurl, which is a third of the whole. Returns nullptr with `err` set if the
 * installation is incomplete. */
char *runtime_name(bool with_urls, struct error *err);

/* The folder of the runtime that this process runs from, to free; nullptr if it runs from none. */
char *runtime_own_folder(void);

/* Mark our own runtime, if any, as in use: now, or from a thread for as long as the process
 * lives. */
void runtime_mark_used(void);
void runtime_keep_marking(void);

/* Remove the account's runtimes beside our own that nothing has used for a day. */
void runtime_remove_unused(void);

#endif
