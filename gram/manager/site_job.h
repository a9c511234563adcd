/* What the parts of a job manager share. Each part keeps the rest of its state to itself. */
#ifndef GRAM_MANAGER_SITE_JOB_H
#define GRAM_MANAGER_SITE_JOB_H

#include "gram/manager/manager.h"
#include "protocol/ranking.h"
#include "protocol/state.h"
#include "transport/overlay.h"

struct manager {
    struct manager_start start;
    const struct agent_config *config;
    const struct plan *plan;
    unsigned site;
    struct plan_name name;
    char *run_folder;
    char node_key[2 * SUBMISSION_KEY_BYTES + 1];

    struct event_base *loop;
    struct overlay *overlay;
    struct job_state *state;
    struct ranking *ranking; /* NULL until the ranks start */
    struct spool *output;

    struct connections *connections;
    struct fences *fences;
    struct stdin_relay *input;
    struct job_proxy *proxy;
    struct backend_driver *driver;
    struct nodes *nodes;
    struct site_subjobs *programs;
    struct staging *staging;

    struct task *advancer;
};

/* An ssh site is named after the login node on which the job began, wherever it is revived. */
const char *manager_site_name(const struct manager *manager);

/* Tell every member, ourselves included. Takes the reference. */
void manager_emit(struct manager *manager, json_t *event);

/* Fail the whole job. The site's name is put before the message. */
void manager_fail(struct manager *manager, enum failure_reason reason, int code, const char *format,
                  ...) PRINTF_LIKE(4);

/* The sub-job cannot run here: withdraw it if it is loose, and otherwise fail the job. */
void manager_refuse_subjob(struct manager *manager, size_t subjob, int code, const char *why);

/* Something has changed, so the job may be able to take its next step. */
void manager_wake(struct manager *manager);

#endif
