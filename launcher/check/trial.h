/* Running one job through the real gridrun, within a time limit. */
#ifndef LAUNCHER_CHECK_TRIAL_H
#define LAUNCHER_CHECK_TRIAL_H

#include "launcher/cli/options.h"
#include "protocol/event.h"
#include "protocol/plan.h"

enum trial_routes { ROUTES_NATIVE, ROUTES_TCP, ROUTES_WITH_COLLECTIVES };

struct trial_request {
    struct job *job; /* trial_run() destroys it */
    enum trial_routes routes;
    double seconds; /* unless the user gave --timeout */
    bool discards_output;
    enum mpi_mode mpi;
};

struct trial {
    bool passed, started;
    bool lacked_room;           /* for the caller to set: it may have failed for want of slots */
    enum failure_reason reason; /* if it failed */
    struct error why;           /* if it failed; names the site only in a job of several */
    json_t *report;             /* may be nullptr */
    char *output;               /* the ranks' stdout; never nullptr */
};

/* Makes a private folder, and blocks the signals that would end us before it is removed. `options`
 * must outlive the result. Returns nullptr with `err` set on failure. */
struct trials *trials_create(const struct options *options, struct error *err);

/* Put a file into that folder. Returns its path, to free, or nullptr with `err` set. */
char *trials_write(const struct trials *trials, const char *name, const char *text,
                   struct error *err);

void trial_run(struct trials *trials, const struct trial_request *request, struct trial *trial);

/* Find the first output line that starts with `label`. Returns the rest of it, to free, or nullptr.
 */
char *trial_find_line(const struct trial *trial, const char *label);

void trial_clear(struct trial *trial);

/* The signal that told us to stop, or 0. Every later trial fails at once. */
int trials_interruption(const struct trials *trials);

/* Remove the folder. Accepts nullptr. */
void trials_destroy(struct trials *trials);

#endif
