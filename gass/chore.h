/* Work on the disk that cannot be cut into slices, and may take longer than the heartbeats can
 * wait. A thread does it, and shares nothing with the loop but its orders and its result. */
#ifndef GASS_CHORE_H
#define GASS_CHORE_H

#include "common/loop.h"

#include <jansson.h>

/* Returns the result, which is not NULL. */
typedef json_t *chore_function(const json_t *orders);

/* Takes the reference to `orders`, which nobody may change. `done` is called from the loop, which
 * the chore keeps alive until then. */
struct chore *chore_start(struct event_base *loop, chore_function *work, json_t *orders,
                          task_function *done, void *context);

/* NULL until `done` is called. It stays the chore's. */
json_t *chore_result(const struct chore *chore);

/* Work that is under way goes on, unwatched. Accepts NULL. */
void chore_destroy(struct chore *chore);

#endif
