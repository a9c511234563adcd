/* What the carrier imports besides the functions in ucx/. core.ld gives each its names. */
#ifndef TRANSPORT_RANK_CARRIER_IMPORTS_H
#define TRANSPORT_RANK_CARRIER_IMPORTS_H

#include <stdint.h>
#include <sys/stat.h>

/* The carrier sees only the variables that were set for it, so that a site's settings for its own
 * MPI cannot make it choose other algorithms than its peers. */
char *core_getenv(const char *name);

/* MPICH 5 yields after every idle turn, which delays short messages. Most of these are left out
 * where no other rank or thread needs the processor. */
int core_yield(void);

/* What glibc has only since 2.33. The core gets them from system/old_libc/. */
int core_stat(const char *path, struct stat *status);
int core_lstat(const char *path, struct stat *status);
int core_fstat(int fd, struct stat *status);

/* Success, or nullptr: for settings and flushes, and for all of libfabric and hwloc. */
intptr_t core_nothing_to_do(void);

/* For calls on registered memory and on rendezvous, neither of which the link offers. */
intptr_t core_unsupported(void);

/* Without a topology, MPICH calls hwloc no more. */
int core_no_topology(void);

#endif
