/* The list of the job's files at the site, shared by the steps of staging, and the functions by
 * which a step reports on a file. */
#ifndef GRAM_MANAGER_STAGING_STAGED_FILES_H
#define GRAM_MANAGER_STAGING_STAGED_FILES_H

#include "common/io/channel.h"
#include "gass/transfer/snapshot.h"
#include "gass/url/urls.h"
#include "gram/manager/job_proxy.h"
#include "gram/manager/staging/site_subjobs.h"
#include "protocol/files.h"

/* What staging must know of the job's nodes. */
struct staging_handlers {
    size_t (*count)(void *context);
    const char *(*name)(void *context, size_t node);
    bool (*has_finished)(void *context, size_t node);
    bool (*are_released)(void *context);   /* the back end's commands have ended too */
    bool (*hold_a_failure)(void *context); /* the job has failed, and will soon say why */
};

struct staged_file {
    struct staged_files *staging;
    struct job_file job;
    json_t *filter; /* see job_file_filter() */
    char *far;      /* a URL or a path at the site; nullptr on the submit host */
    char *path;     /* where ranks have it */
    /* Where the head has it: the same, unless only the nodes have that folder. nullptr if the file
     * has no part in the job, as when its sub-job was refused. */
    char *held;
    char *marker; /* a node that sees this file shares `path` with the head */
    bool settled; /* for an incoming one: it has arrived, or never will */
    struct receiver *copy;
    struct stage_out *delivery; /* set if `copy` is delivering an output */
};

struct staged_files {
    struct site_job *job;
    struct site_subjobs *subjobs;
    const struct job_proxy *proxy;
    const struct staging_handlers *nodes;
    void *context;

    struct staged_file *files; /* as in protocol/files.h */
    size_t count, unsettled;
    time_t stamp;          /* the inputs' time of change, which tells them from what was there */
    struct claims *claims; /* of the inputs */
    struct strv notes;     /* for the user, at the end */
    bool has_failed_out;   /* an output was not delivered, so nothing may be tidied away */
};

/* Mark an incoming file as arrived. With `why`, it cannot arrive, and its sub-job is refused. */
void staged_files_settle(struct staged_file *file, const char *why);

/* Refuse the file's sub-job. */
void staged_files_refuse(const struct staged_file *file, const char *why);

bool staged_files_job_is_failing(const struct staged_files *staging);

/* A result cannot be delivered. The job fails, but ranks elsewhere run on. */
void staged_files_fail_out(struct staged_files *staging, const char *format, ...) PRINTF_LIKE(2);

/* Wake the manager. `staging` is a struct staged_files, as void * so that this can be a
 * callback. */
void staged_files_wake(void *staging);

/* Start the transfers in `urls`, with the job's proxy and the site's settings. */
void staged_files_start_urls(const struct staged_files *staging, struct urls *urls);

#endif
