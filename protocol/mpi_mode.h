/* Whether a job's ranks use their own MPI directly, or the carrier that gridrun brings
 * (docs/mpis.md). The launcher chooses from what the sites said as they checked in, and its release
 * names the choice. */
#ifndef PROTOCOL_MPI_MODE_H
#define PROTOCOL_MPI_MODE_H

#include "protocol/ranking.h"
#include "protocol/state.h"

/* Fill in the mode of `release`, which already lists the sub-jobs that are left out. `read_carrier`
 * gives the version of the submit host's carrier, to free, or nullptr; it is called only if the
 * sites' differ. Returns 0, or -1 with `err` set if the sites' MPIs cannot make one job. */
int mpi_mode_choose(const struct job_state *state, char *(*read_carrier)(void),
                    struct event_release *release, struct error *err);

/* Whether this world is carried. `release` is nullptr at a site that starts without one. */
bool mpi_mode_is_carried(const struct plan *plan, const struct event_release *release,
                         const struct ranking *ranking, struct world world);

/* The name of the sub-job's MPI, as its ranks gave it or else as its site found it; or nullptr. */
const char *mpi_mode_name_library(const struct job_state *state, size_t subjob);

#endif
