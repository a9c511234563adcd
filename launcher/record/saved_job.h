/* job.json: what a coordinator leaves for one that recovers its job later. */
#ifndef LAUNCHER_RECORD_SAVED_JOB_H
#define LAUNCHER_RECORD_SAVED_JOB_H

#include "launcher/cli/options.h"
#include "launcher/record/job_record.h"
#include "protocol/plan.h"
#include "proxy/credential.h"
#include "proxy/name.h"

/* The file's members. Paths are absolute. */
struct job_json {
    long version;
    char *rsl; /* the one form of a job that is sure to stay readable */
    json_t *plan, *keys;
    bool detach, label_output;
    char *output, *error, *report;
    double connect_timeout, start_timeout, queue_timeout;
    char *identity;      /* of the proxy that submitted it; may be nullptr */
    struct strv command; /* gridrun's arguments, and its current folder; either may be missing */
    char *folder;
    json_t
        *earlier; /* the attempts before that of `plan`, as the report has them; may be nullptr */
};

struct saved_job {
    struct job_json stored;
    struct options options;
    struct job *job;
};

struct job_to_save {
    const struct options *options;
    const struct job *job;
    const struct plan *plan;
    json_t *keys;                   /* the launcher key of each site */
    const struct credential *proxy; /* may be nullptr */
};

int saved_job_write(const struct job_record *record, const struct job_to_save *job,
                    struct error *err);

/* Make the record that of a later attempt, all at once, and force it to disk. */
int saved_job_advance(const struct job_record *record, const struct plan *plan, json_t *keys,
                      json_t *earlier, struct error *err);

/* The subject of the user whom a proxy stands for. */
struct name_text saved_job_identify(const struct credential *credential);

/* Returns nullptr with `err` set on failure. */
struct saved_job *saved_job_read(const struct job_record *record, struct error *err);

/* Accepts nullptr. */
void saved_job_destroy(struct saved_job *saved);

#endif
