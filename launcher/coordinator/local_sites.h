/* Throwaway sites on this machine: real agents with real TLS, on loopback, from a private folder.
 * The one site of a job that names none is a bare session instead. */
#ifndef LAUNCHER_COORDINATOR_LOCAL_SITES_H
#define LAUNCHER_COORDINATOR_LOCAL_SITES_H

#include "launcher/coordinator/attempt.h"

/* Set up each site of the plan, point the plan and the routes at them, and give the attempt any
 * credential and TLS context that they need. Returns nullptr with `err` set, and nothing left, on
 * failure. */
struct local_sites *local_sites_start(struct attempt *attempt, struct error *err);

/* Kill every descendant of this process, and remove the folder. Accepts nullptr. */
void local_sites_stop(struct local_sites *sites);

#endif
