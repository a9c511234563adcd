/* What the parts of gridrun-tester share. */
#ifndef LAUNCHER_CHECK_TESTER_TESTER_H
#define LAUNCHER_CHECK_TESTER_TESTER_H

#include "common/util/error.h"

#include <stddef.h>

/* Say why on stderr, and exit without MPI_Finalize, which ends the job. */
[[noreturn]] void tester_fail(const char *format, ...) PRINTF_LIKE(1);

/* Returns zeroed memory, or ends the process. */
void *tester_allocate(size_t count, size_t size);

/* Search PATH for `name`. Returns its path, to free, or nullptr. */
char *tester_find_command(const char *name);

/* The work of the "measure" and "traffic" commands. */
void measure_pairs(int rank, int size);
void traffic_run(void);

#endif
