/* The layers that small jobs test one at a time. */
#ifndef LAUNCHER_CHECK_LAYER_PROBES_H
#define LAUNCHER_CHECK_LAYER_PROBES_H

#include "launcher/check/check.h"

/* Staging, the back end, and MPI within the site, up to the first that fails. */
void layer_probes_check_site(struct check *check, struct check_site *site);

/* MPI across sites, latency and rate, for each pair of sites; skipped where either has failed. */
void layer_probes_check_pairs(struct check *check);

#endif
