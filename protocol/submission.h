/* What the launcher sends a site: the plan, the keys, and that site's own sub-jobs. */
#ifndef PROTOCOL_SUBMISSION_H
#define PROTOCOL_SUBMISSION_H

#include "protocol/plan.h"

/* Both keys are text for this many random bytes. */
enum { SUBMISSION_KEY_BYTES = 32 };

struct submission {
    struct plan plan;
    unsigned site;
    char *service;
    char *name;         /* the user's name for the job, or nullptr */
    char *workdir;      /* the parent of the job's own folder, if the user has chosen one */
    char *address;      /* the name by which other sites reach it, if the user has given one */
    char *link_key;     /* shared by the job's sites */
    char *launcher_key; /* shared by the launcher and this site alone */
    uint64_t rate;      /* the most bytes a second that the user lets the site send, or 0 */
    char *ports;        /* the range to listen in, if the user has chosen one */
    bool dry_run;
    bool unattended; /* it has no launcher, and so no release and no proxy */
    /* As many as the plan has; those of other sites are empty. */
    struct subjob *subjobs;
};

/* The launcher's side. The sub-jobs, name and dry_run come from `job`, and the rest from `header`.
 * Nothing of either is kept or freed. */
json_t *submission_to_json(const struct submission *header, const struct job *job);

/* For a job that is yet to run. One that an earlier release stored may be of an earlier version. */
int submission_check_version(const json_t *json, struct error *err);

/* The site's side. Checks everything else. Returns nullptr with `err` set on failure. */
struct submission *submission_from_json(json_t *json, struct error *err);

/* Accepts nullptr. */
void submission_destroy(struct submission *submission);

#endif
