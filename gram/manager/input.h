/* The job's stdin, on its way from the launcher to one node. The launcher keeps each byte until the
 * answer to its request acknowledges it: a frame whose number is the count of bytes taken, modulo
 * 2^32. So after a reconnection every byte still arrives once.
 *
 * A stdin that ends before what the job has had already fails the job: its rank must not take a
 * part for the whole. */
#ifndef GRAM_MANAGER_INPUT_H
#define GRAM_MANAGER_INPUT_H

#include "gram/manager/context.h"

struct input *input_create(struct manager *manager);

/* Take the launcher's request, whose body starts at byte `offset`, in place of an earlier one. */
void input_set_source(struct input *input, struct channel *stream, uint64_t offset);

/* Take the node's request. */
void input_set_sink(struct input *input, struct channel *stream);

void input_destroy(struct input *input);

#endif
