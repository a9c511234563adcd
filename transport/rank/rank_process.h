/* The process that the library was loaded into, which may be a rank, a shell or a rank's child.
 * Every function here is safe to call from any thread. */
#ifndef TRANSPORT_RANK_RANK_PROCESS_H
#define TRANSPORT_RANK_RANK_PROCESS_H

#include "transport/gateway/rank_contract.h"

#include <stddef.h>

/* Marks a function that takes the place of another library's. All else is hidden. */
#define PROCESS_EXPORT __attribute__((visibility("default")))

/* The job's layout and this rank's page, mapped at the first call. Both are nullptr when the
 * process is not under gridrun or has another launcher, or the inherited descriptors are not what
 * they should be. */
const struct rank_layout *process_layout(void);
struct rank_page *process_page(void);

/* Whether a launcher that a rank ran, such as mpiexec, started this process or an ancestor. */
bool process_has_other_launcher(void);

/* In the core of a carried rank, "the MPI" is the carrier that this is given, from dlopen(). */
void process_use_carrier(void *carrier);
bool process_is_carried(void);

/* The name under which that MPI finds the environment variable `name`. It lasts for the block. */
#define MPI_VARIABLE(name) process_mpi_variable((char[PROCESS_VARIABLE_MAX]){}, name)
enum { PROCESS_VARIABLE_MAX = 256 };
const char *process_mpi_variable(char room[static PROCESS_VARIABLE_MAX], const char *name);

/* The descriptor whose number is in the environment variable `name`, or -1. */
int process_descriptor(const char *name);

/* End the rank, and so the job, with a message of the form "what went wrong; what to do". */
[[noreturn]] void process_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* malloc() that ends the rank instead of returning nullptr. */
[[gnu::malloc, gnu::returns_nonnull]] void *process_allocate(size_t size);

/* Whether this address is in one of gridrun's libraries, the carrier among them. */
bool process_is_in_gridrun(const void *address);

/* The definition of `symbol` that this library hides, or nullptr. If the search order holds none,
 * it is sought in the loaded library `soname`, which may have been opened with RTLD_LOCAL. Loads
 * nothing. In the core it is the carrier's. The lookup is slow, so keep its result. */
void *process_find(const char *symbol, const char *soname);

#endif
