/* What every member knows of a job before it starts: its sites, their sub-jobs, and how it runs. */
#ifndef PROTOCOL_PLAN_H
#define PROTOCOL_PLAN_H

#include "rsl/contact.h"
#include "rsl/job.h"

enum { PLAN_ID_LENGTH = 10, PLAN_MAX_SITES = 1000, PLAN_NO_STDIN = -1 };

struct plan_site {
    char *contact; /* as the user wrote it */
    char *host;
    int port; /* of its agent, or 0 */
    enum site_kind kind;
};

struct plan_subjob {
    unsigned site;
    uint32_t count;
    enum start_type start;
    bool independent;
    unsigned lan; /* equal for sub-jobs with one GLOBUS_LAN_ID, or with none and at one site */
};

enum mpi_mode { MPI_MODE_AUTO, MPI_MODE_DIRECT, MPI_MODE_CARRIED };

struct plan {
    char id[PLAN_ID_LENGTH + 1];
    struct plan_site *sites; /* grown with ARRAY_APPEND, as are the sub-jobs */
    size_t site_count;
    struct plan_subjob *subjobs;
    size_t subjob_count;
    double lease, timeout; /* seconds; a timeout of 0 is none */
    double begin;          /* start no sooner, in seconds since the epoch; or 0 */
    long stdin_rank;
    char *overlay; /* the name of a shape (transport/overlay/shape.h), or nullptr for "auto" */
    bool route_tcp, no_compression, native_collectives;
    int mpi;        /* enum mpi_mode */
    bool throwaway; /* the sites are local ones, which end with the launcher */

    unsigned attempt, retries; /* attempts count from 0, and the last is number `retries` */
    char *signal;              /* that warns the ranks, `signal_lead` seconds before a time limit */
    double signal_lead;
    double grace;             /* see plan_grace(); 0 unless the job is a long run */
    bool discards_checkpoint; /* the last attempt may have left an incomplete one at the sites */
};

/* The launcher is the overlay's last member. */
#define PLAN_LAUNCHER(plan) ((unsigned)(plan)->site_count)

enum { PLAN_DEFAULT_GRACE = 10 };

/* The seconds between SIGTERM and SIGKILL at a time limit or a pre-emption. */
double plan_grace(const struct plan *plan);

/* How long ranks that were warned are then spared SIGTERM, even if the job cannot go on. */
double plan_respite(const struct plan *plan);

bool plan_is_id(const char *text);

/* Give the plan a new random id. */
void plan_choose_id(struct plan *plan);

/* What a site calls its part of the job: "ID.SITE", since one agent may serve several sites. With
 * retries it is "ID.SITE.ATTEMPT", so each attempt has a record and a folder of its own there. */
struct plan_name {
    char text[PLAN_ID_LENGTH + 23];
};
struct plan_name plan_name_at(const struct plan *plan, unsigned site);

/* Whether any of the site's sub-jobs starts in this way. */
bool plan_site_has(const struct plan *plan, unsigned site, enum start_type start);

/* Whether the site starts its ranks without waiting for the release. It cannot while a loose
 * sub-job elsewhere leaves the ranks' numbers open. */
bool plan_site_starts_early(const struct plan *plan, unsigned site);

json_t *plan_to_json(const struct plan *plan);

/* Checks everything. Returns 0, or -1 with `err` set; either way call plan_clear() later. */
int plan_from_json(json_t *json, struct plan *plan, struct error *err);

void plan_clear(struct plan *plan);

#endif
