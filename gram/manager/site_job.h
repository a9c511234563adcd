/* A job as one site sees it: the facts that the parts of its manager share, and their one way to
 * speak of it. No part can be reached from here; what one needs of another is in its handlers. */
#ifndef GRAM_MANAGER_SITE_JOB_H
#define GRAM_MANAGER_SITE_JOB_H

#include "common/io/loop.h"
#include "common/util/owner.h"
#include "gram/login.h"
#include "protocol/ranking.h"
#include "protocol/state.h"
#include "protocol/submission.h"

/* All of it stays the caller's, and must outlive the run. */
struct manager_start {
    const struct login *login;
    const struct service *service;
    const struct submission *submission;
    const json_t *submitted; /* the submission as it came, to be saved for a recovery */
    const char *folder;
    json_t *record;
    struct owner *owner; /* of the folder: whoever has it is the job's one manager */
    int journal;
    int registry_socket, api_socket; /* listening; the first is -1 for a recovery */
    /* An earlier manager has exited or been killed. This one starts nothing, and only serves what
     * that one left, for as long as anyone asks. */
    bool recovery;
};

struct site_job {
    struct manager_start start;
    const struct agent_config *config;
    const struct plan *plan;
    unsigned site;
    struct plan_name name;
    char *run_folder;
    char node_key[2 * SUBMISSION_KEY_BYTES + 1];

    struct event_base *loop;
    const struct job_state *state;
    const struct ranking *ranking; /* NULL until the ranks start */

    void (*emit)(void *context, json_t *event);
    void *context;
    struct task *advancer;
};

/* The name that the site checked in with, which a manager on another login node keeps. */
const char *site_job_site_name(const struct site_job *job);

/* Tell every member, ourselves included. Takes the reference. */
void site_job_emit(const struct site_job *job, json_t *event);

/* Fail the whole job. The site's name is put before the message. */
void site_job_fail(const struct site_job *job, enum failure_reason reason, int code,
                   const char *format, ...) PRINTF_LIKE(4);

/* The sub-job cannot run here: withdraw it if it is loose, and otherwise fail the job. */
void site_job_refuse_subjob(const struct site_job *job, size_t subjob, int code, const char *why);

/* Something has changed, so the job may be able to take its next step. */
void site_job_wake(const struct site_job *job);

/* Write its record now; a failure goes to the site's log. */
void site_job_save_record(const struct site_job *job);

#endif
