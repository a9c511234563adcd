/* job.json: what a coordinator leaves for one that recovers its job later. */
#ifndef LAUNCHER_RECORD_SAVED_JOB_H
#define LAUNCHER_RECORD_SAVED_JOB_H

#include "launcher/cli/options.h"
#include "launcher/record/job_record.h"
#include "protocol/plan.h"
#include "proxy/credential.h"
#include "proxy/name.h"

struct saved_job {
    struct options options;
    struct job *job;
    json_t *plan, *keys;
    long version;
    char *identity; /* of the proxy that submitted it; may be NULL */
    char *paths[3]; /* what the options point at */
};

struct job_to_save {
    const struct options *options;
    const struct job *job;
    const struct plan *plan;
    json_t *keys;                   /* the launcher's, by site */
    const struct credential *proxy; /* may be NULL */
};

int saved_job_write(const struct job_record *record, const struct job_to_save *job,
                    struct error *err);

/* The subject of the user whom a proxy stands for. */
struct name_text saved_job_identify(const struct credential *credential);

/* Returns NULL with `err` set on failure. */
struct saved_job *saved_job_read(const struct job_record *record, struct error *err);

/* Accepts NULL. */
void saved_job_destroy(struct saved_job *saved);

#endif
