/* Whether a job's ranks use their own MPI directly, or the carrier that gridrun brings
 * (docs/mpis.md). The launcher chooses from what the sites said as they checked in, and its release
 * names the choice. If that depends on an MPI behind a script, the release leaves it undecided.
 * Each site then says what its ranks have loaded, and all draw the same conclusion. */
#ifndef PROTOCOL_MPI_MODE_H
#define PROTOCOL_MPI_MODE_H

#include "protocol/ranking.h"
#include "protocol/state.h"

/* Fill in the mode of `release`, which already lists the sub-jobs that are left out. `read_carrier`
 * describes the submit host's carrier, with the oldest C library that it runs on, for CLEAR(). It
 * is called only if the sites' differ. Returns 0, or -1 with `err` set if the sites' MPIs cannot
 * make one job. */
int mpi_mode_choose(const struct job_state *state, struct node_carrier (*read_carrier)(void),
                    struct event_release *release, struct error *err);

/* MPI_MODE_AUTO while it is undecided. Any other answer is final. */
enum mpi_mode mpi_mode_of_world(const struct job_state *state, const struct ranking *ranking,
                                struct world world);

/* Whether any world of a released job is carried. */
bool mpi_mode_has_carried(const struct job_state *state, const struct ranking *ranking);

/* The name of the sub-job's MPI, as its ranks gave it or else as its site found it; or nullptr. */
const char *mpi_mode_name_library(const struct job_state *state, size_t subjob);

#endif
