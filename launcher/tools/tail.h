/* The last lines of a job's output. Sites' lines bear no times, so which came last is known only
 * within one source, and the sources share the number of lines evenly. */
#ifndef LAUNCHER_TOOLS_TAIL_H
#define LAUNCHER_TOOLS_TAIL_H

#include "gass/output/output_record.h"

#include <stddef.h>

/* No more than this is kept of one source, however few lines it makes. */
enum { TAIL_BYTES_MAX = 64 << 20 };

struct tail *tail_create(size_t source_count, size_t lines);

/* Add a record of the source at `index`. */
void tail_add(struct tail *tail, size_t index, enum output_record kind, uint32_t rank,
              const char *text, size_t size);

/* Pass on the last lines, source by source, and free the tail. */
typedef void tail_printer(void *context, size_t source, enum output_record kind, uint32_t rank,
                          const char *text, size_t size);
void tail_finish(struct tail *tail, tail_printer *print, void *context);

#endif
