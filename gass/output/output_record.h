/* A site's output is one sequence of records, each a frame (common/io/frame.h) numbered by its
 * rank. Nodes write them, the spool stores them, and the coordinator reads them by byte offset. */
#ifndef GASS_OUTPUT_OUTPUT_RECORD_H
#define GASS_OUTPUT_OUTPUT_RECORD_H

#include "common/util/schema.h"

enum output_record {
    OUTPUT_STDOUT = 1, /* bytes as the rank wrote them; an empty record is the stream's end */
    OUTPUT_STDERR = 2,
    OUTPUT_TRAFFIC = 3, /* JSON: what the rank sent, as [destination, messages, bytes] each */
    /* OUTPUT_TO_FILE + N: whole lines to append, on the submit host, to the file at position N in
     * protocol/files.h. */
    OUTPUT_TO_FILE = 1 << 16,
};

/* A record this large shows that a rank writes faster than its node reads. */
enum { OUTPUT_FLOOD_SIZE = 64 << 10 };

/* What a rank sent to one other rank. */
struct traffic_pair {
    uint32_t to;
    uint64_t messages, bytes;
};

/* The body of OUTPUT_TRAFFIC. */
struct traffic {
    struct traffic_pair *sent;
    size_t count;
};
extern const struct schema traffic_schema;

#endif
