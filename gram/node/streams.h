/* The standard streams of a node's ranks. Output is read only while the manager takes it, so a slow
 * reader slows the ranks. */
#ifndef GRAM_NODE_STREAMS_H
#define GRAM_NODE_STREAMS_H

#include "gass/output/output_record.h"
#include "gram/node/node.h"

struct streams *streams_create(struct node *node);

/* Each makes a pipe and returns the rank's end, for the caller to close; or -1 with errno set. */
int streams_open_output(struct streams *streams, uint32_t rank, enum output_record kind);
int streams_open_stdin(struct streams *streams);

/* The same for a stdin that is a file. */
int streams_open_file(const char *path);

/* Whether every output pipe was read to its end. The node is woken when that comes true. */
bool streams_have_ended(const struct streams *streams);

/* Call once the writers are dead: read what the pipes hold, and wait for nothing more. */
void streams_cut_off(struct streams *streams);

/* Accepts nullptr. */
void streams_destroy(struct streams *streams);

#endif
