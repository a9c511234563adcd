/* gridclean's request that a site remove an ended job, POST /v1/jobs/NAME/remove, and the answer.
 */
#ifndef PROTOCOL_REMOVAL_H
#define PROTOCOL_REMOVAL_H

#include "common/util/schema.h"

/* A copy that gridfetch completed. It covers the files only while they are as they were sent. */
struct receipt {
    const char *folder, *path; /* the working directory, and what was asked for within it */
    const char *fingerprint;   /* of the archive, in hex (gass/transfer/archive.h) */
};
extern const struct schema receipt_schema;

struct removal {
    const char *folder; /* the job's own working directory, or nullptr */
    struct receipt *receipts;
    size_t receipt_count;
    bool force, dry_run;
};
extern const struct schema removal_schema;

/* Unless forced, nothing is removed if there are files that nobody has fetched. */
struct removal_answer {
    bool has_folder; /* the working directory was there */
    size_t unfetched;
    const char *example; /* one of those files */
};
extern const struct schema removal_answer_schema;

/* The status that refuses the request while the job has a manager. */
enum { REMOVAL_BUSY = 409 };

#endif
