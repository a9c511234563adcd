/* The keys and values that ranks publish before a fence, as a JSON array: key, value, key, value.
 */
#ifndef GRAM_FENCE_PUTS_H
#define GRAM_FENCE_PUTS_H

#include <jansson.h>

/* Pass them to `send` in one or more messages, each with the members of `common` and some "puts",
 * and the last with "complete". `send` takes the reference; so does this, to `common`. Leaves
 * `puts` empty. */
void puts_send(json_t *puts, json_t *common, void (*send)(void *context, json_t *message),
               void *context);

#endif
