/* The job's stdin, on its way from the launcher to one node. The launcher keeps each byte until the
 * answer to its request acknowledges it: a frame whose number is the count of bytes taken, modulo
 * 2^32. So after a reconnection every byte still arrives once.
 *
 * If a resumed stdin ends short of the bytes already delivered, the job fails, so that the rank
 * does not mistake a truncated input for the whole. */
#ifndef GRAM_MANAGER_NODES_STDIN_RELAY_H
#define GRAM_MANAGER_NODES_STDIN_RELAY_H

#include "common/io/channel.h"
#include "gram/manager/site_job.h"

struct stdin_relay *stdin_relay_create(struct site_job *job);

/* Take the launcher's request, whose body starts at byte `offset`, in place of an earlier one. */
void stdin_relay_set_source(struct stdin_relay *input, struct channel *stream, uint64_t offset);

/* Take the node's request. */
void stdin_relay_set_sink(struct stdin_relay *input, struct channel *stream);

void stdin_relay_destroy(struct stdin_relay *input);

#endif
