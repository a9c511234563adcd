/* A job as one site sees it: the facts that the manager's parts share, and the functions by which
 * they report on it. No part is reachable from here; a part calls another through its handlers. */
#ifndef GRAM_MANAGER_SITE_JOB_H
#define GRAM_MANAGER_SITE_JOB_H

#include "common/io/loop.h"
#include "common/util/owner.h"
#include "gram/gateway_protocol.h"
#include "gram/login.h"
#include "protocol/ranking.h"
#include "protocol/state.h"
#include "protocol/submission.h"

/* What a manager starts with. All of it stays the caller's, and must outlive manager_run(). */
struct manager_start {
    const struct login *login;
    const struct service *service;
    const struct submission *submission;
    const json_t *submitted; /* the submission as it came, to be saved for a recovery */
    const char *folder;
    json_t *record;
    struct owner *owner; /* the claim on `folder`, held by the job's one manager */
    int journal;
    int registry_socket; /* listening; manager_fork() gives it to the gateway */
    /* manager_fork() sets these. */
    int port;                            /* through which callers reach the gateway */
    int gateway_socket, handover_socket; /* see gram/gateway_protocol.h */
    char node_key[2 * SUBMISSION_KEY_BYTES + 1];
    /* An earlier manager has exited or been killed. This one starts nothing, and only serves what
     * that one left, for as long as anyone asks. */
    bool recovery;
};

/* What the gateway said last. */
struct site_network {
    struct gateway_status status; /* has no members at first */
    struct gateway_callers callers;
    bool is_down; /* the gateway has gone */
};

struct site_job {
    struct manager_start start;
    const struct agent_config *config;
    const struct plan *plan;
    unsigned site;
    struct plan_name name;
    char *run_folder;

    struct event_base *loop;
    const struct job_state *state;
    const struct ranking *ranking; /* nullptr until the ranks start */
    struct site_network network;

    void (*emit)(void *context, json_t *event);
    void *context;
    struct task *advancer;
};

/* The site's name as it checked in, so that it stays the same after a recovery on another login
 * node. */
const char *site_job_site_name(const struct site_job *job);

/* Broadcast the event to every member, this one included. Takes the reference. */
void site_job_emit(const struct site_job *job, json_t *event);

/* Fail the whole job. The site's name is put before the message. */
void site_job_fail(const struct site_job *job, enum failure_reason reason, int code,
                   const char *format, ...) PRINTF_LIKE(4);

/* The same when the site's own processes were killed, which another attempt may get past. */
void site_job_vanish(const struct site_job *job, const char *why);

/* The sub-job cannot run here: withdraw it if it is loose, and otherwise fail the job. */
void site_job_refuse_subjob(const struct site_job *job, size_t subjob, int code, const char *why);

/* Something has changed, so the job may be able to take its next step. */
void site_job_wake(const struct site_job *job);

/* Write the job's record at once. A failure goes to the site's log. */
void site_job_save_record(const struct site_job *job);

#endif
