/* Copying one file or folder from a job's working directory, over as many connections as it takes.
 * What has come is kept in a hidden file, from which a later process goes on. */
#ifndef LAUNCHER_TOOLS_FETCH_H
#define LAUNCHER_TOOLS_FETCH_H

#include "gass/transfer/file_stream.h"

struct fetch_order {
    const char *contact, *job; /* the site, and its name for the job */
    size_t subjob;
    const char *path;   /* within the sub-job's directory */
    const char *folder; /* must exist; the hidden file goes here */
    struct destination destination;
    uint64_t *fingerprint; /* set to that of the archive which came */
};

/* Runs the loop until the copy has ended. `err` says why for any outcome but DELIVERY_DONE.
 * SIGINT and SIGTERM end the process, leaving only the hidden file. */
enum delivery fetch_run(struct event_base *loop, const struct fetch_order *order,
                        struct error *err);

#endif
