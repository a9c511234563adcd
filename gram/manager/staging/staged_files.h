/* What the parts of a manager that deal with the job's files share. */
#ifndef GRAM_MANAGER_STAGING_STAGED_FILES_H
#define GRAM_MANAGER_STAGING_STAGED_FILES_H

#include "gass/snapshot.h"
#include "gass/urls.h"
#include "gram/manager/site_job.h"
#include "protocol/files.h"

struct staged_file {
    struct staging *staging;
    struct job_file job;
    char *far;  /* a URL or a path at the site; NULL on the submit host */
    char *path; /* where ranks have it */
    /* Where the head has it: the same, unless only the nodes have that folder. NULL if the file has
     * no part in the job, as when its sub-job was refused. */
    char *held;
    char *marker; /* a node that sees this file shares `path` with the head */
    bool settled; /* for an incoming one: it has arrived, or never will */
    struct receiver *copy;
};

struct staging {
    struct manager *manager;
    struct staged_file *files; /* as in protocol/files.h */
    size_t count, unsettled;
    time_t stamp;          /* the inputs' time of change, which tells them from what was there */
    struct claims *claims; /* of the inputs */
    json_t *notes;         /* for the user, at the end */
    json_t *mpis;          /* what the nodes' programs would use */
    bool knows_inputs;     /* they have arrived, and are in the snapshot */
    bool has_failed_out;   /* so the results must stay */

    struct stage_in *stage_in;
    struct node_outputs *node_outputs;
    struct redirects *redirects;
    struct stage_out *stage_out;
    struct urls *fetches;
    struct snapshot_scan *scan; /* for inputs: once they have arrived, and again at the end */
    struct snapshot_scan *earlier_scan;
};

/* An incoming file has arrived; or with `why`, it cannot, which refuses its sub-job. */
void staging_settle(struct staged_file *file, const char *why);

/* Refuse the file's sub-job. */
void staging_refuse(const struct staged_file *file, const char *why);

/* A result cannot be delivered. The job fails, but ranks elsewhere run on. */
void staging_fail_out(struct staging *staging, const char *format, ...) PRINTF_LIKE(2);

/* For callbacks: `staging` has its manager woken. */
void staging_wake(void *staging);

/* Start a batch with the job's proxy and the site's settings. */
void staging_start_urls(const struct staging *staging, struct urls *urls);

#endif
