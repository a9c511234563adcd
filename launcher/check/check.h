/* One run of gridcheck: its sites, and what is known of them. */
#ifndef LAUNCHER_CHECK_CHECK_H
#define LAUNCHER_CHECK_CHECK_H

#include "launcher/check/check_command.h"
#include "launcher/check/findings.h"
#include "launcher/site/sites_conf.h"
#include "protocol/plan.h"

struct check_site {
    char *name; /* its contact, until the site tells us its name */
    struct contact contact;
    const struct subjob *model; /* its first sub-job, which says how to run there */
    long ranks;                 /* of all its sub-jobs */
    bool has_spare_rank;        /* `ranks` was raised from 1 to 2 */
    long most_started;          /* the most ranks like `model`'s that it has been seen to start */
    bool has_failed;
    struct location tester; /* gridrun-tester: the site's copy, or ours to send */
    char *blacs;            /* the path of BLACS's tester there, or nullptr */
    char *routable_mpi;     /* the name of its MPI, if that can span sites without a carrier */
    /* The results of this site's layers, kept until check_record_site(). */
    struct {
        enum result result;
        char *detail;
    } layers[LAYER_SITE_MPI + 1];
};

struct check {
    const struct check_command *command;
    struct site_route *routes; /* by site; the sites own their contacts */
    struct check_site *sites;
    size_t site_count;
    size_t *site_of; /* by sub-job of the command's job */
    struct trials *trials;
    struct findings findings;
    double longest_latency;
};

/* `command` must outlive the check. Returns nullptr with `err` set if a contact cannot be resolved.
 */
struct check *check_create(const struct check_command *command, struct error *err);

/* Tell the user what is being tried, if progress is wanted. */
void check_say(const struct check *check, const char *format, ...) PRINTF_LIKE(2);

/* Note the result of one of a site's layers. check_pass() returns true, and check_fail() false. */
bool check_pass(struct check_site *site, enum layer layer, const char *format, ...) PRINTF_LIKE(3);
bool check_fail(struct check_site *site, enum layer layer, const char *format, ...) PRINTF_LIKE(3);

/* Add the site's results to the findings, with "skip" for its layers that were not reached. */
void check_record_site(struct check *check, const struct check_site *site);

/* Append a sub-job that runs `program` at the site as the user's would: with the same setup,
 * environment and resources. */
struct subjob *check_add_subjob(struct job *job, const struct check_site *site, long ranks,
                                const struct location *program);

/* Like check_add_subjob(), for each of the site's sub-jobs, with its own ranks and resources. */
void check_add_site(const struct check *check, struct job *job, const struct check_site *site,
                    const struct location *program, const char *argument);

/* The mode that the user gave, or else the one that programs of the sites' MPIs would get. The
 * tester links no MPI, so gridrun cannot tell. Sites that have failed do not count. */
enum mpi_mode check_choose_mode(const struct check *check);

/* Accepts nullptr. */
void check_destroy(struct check *check);

#endif
