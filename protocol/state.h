/* A job's state: the fold of its events. The same events give the same state in every member,
 * whatever their order and however often each is repeated. */
#ifndef PROTOCOL_STATE_H
#define PROTOCOL_STATE_H

#include "protocol/event.h"
#include "protocol/plan.h"

struct failure {
    long clock, rank; /* the first failure is the lowest of these; -1 is no rank */
    unsigned member;  /* where it happened */
    enum failure_reason reason;
    int code;      /* gridrun's exit status */
    char *message; /* nullptr if there is no failure */
    char *site;    /* the name that the message opens with, or nullptr */
    bool vanished; /* a site was lost, or its processes were killed */
};

/* The message without the site's name. */
const char *failure_cause(const struct failure *failure);

/* How a job with this first failure ended: "state", "exit_code", "reason" and "error". */
json_t *failure_to_json(const struct failure *failure);

struct site_state {
    /* nullptr until the site has sent one. */
    struct event_waiting *waiting;
    struct event_ready *ready;
    struct event_done *done;
    bool lost;
};

struct world_state {
    long first_rank;
    bool uses_mpi;
    struct failure deserter; /* the first rank to end without finalizing */
};

/* Read its members freely; only the functions below change them. */
struct job_state {
    const struct plan *plan;
    long clock;
    struct site_state *sites;
    char **withdrawn; /* by sub-job: why, or nullptr */
    struct event_release *release;
    struct event_loaded **loaded; /* by sub-job; nullptr until its site has sent one */
    bool collected, stored;       /* `stored`: collected, and the sites need keep nothing */
    /* Whether every rank must be stopped. After a mere non-zero exit the others run on. */
    bool fatal;
    struct failure first;
    bool warned;     /* see struct event_warning */
    char *unsaved;   /* see struct event_unsaved; nullptr if there was none */
    int *exit_codes; /* by rank; -1 until it has ended */
    size_t rank_limit;
    struct world_state *worlds;
    size_t world_count;
};

/* `plan` must outlive it. */
struct job_state *job_state_create(const struct plan *plan);

/* Accepts nullptr. */
void job_state_destroy(struct job_state *state);

/* Give an event of ours the next clock and turn it into text, to free. Takes the reference. */
char *job_state_stamp(const struct job_state *state, json_t *event);

/* Fold in an event from member `origin`. One that is malformed is ignored. */
void job_state_fold(struct job_state *state, unsigned origin, json_t *event);

/* Whether any of the site's sub-jobs has not been withdrawn. */
bool job_state_site_takes_part(const struct job_state *state, unsigned site);

/* Whether the site is expected to send nothing more: it is done, lost, or left out altogether. */
bool job_state_site_is_over(const struct job_state *state, unsigned site);

/* Whether every site is over. The job succeeded if so and there is no failure. */
bool job_state_is_over(const struct job_state *state);

/* Whether the sites will release the job if the launcher is away: it waits in a queue, every site
 * has been heard from, and none may be left out, which is for the launcher to decide. */
bool job_state_may_start_alone(const struct job_state *state);

bool job_state_uses_mpi(const struct job_state *state, long world);

/* A release event that leaves out the withdrawn sub-jobs. Free it with CLEAR(). */
struct event_release job_state_list_withdrawn(const struct job_state *state);

/* The name that the site checked in with, or else its contact. */
const char *job_state_site_name(const struct job_state *state, unsigned site);

/* Consecutive ranks of one sub-job on one node. */
struct placement_run {
    unsigned site, node;
    size_t subjob;
    uint32_t offset, count; /* within the sub-job */
    const char *node_name;
};

/* Call `visit` for every such run of ranks, at every site that has checked in. */
void job_state_visit_placement(const struct job_state *state,
                               void (*visit)(void *context, const struct placement_run *run),
                               void *context);

/* What to say of a site that has been silent for the whole lease. */
struct error job_state_describe_loss(const struct job_state *state);

#endif
