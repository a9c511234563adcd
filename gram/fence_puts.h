/* The keys and values that ranks publish before a fence, as a JSON array: key, value, key, value.
 */
#ifndef GRAM_FENCE_PUTS_H
#define GRAM_FENCE_PUTS_H

#include <jansson.h>

/* Pass `puts` to `send` in one or more parts that each fit a message. Leaves `puts` empty. */
void puts_send(json_t *puts, void (*send)(void *context, json_t *part, bool is_last),
               void *context);

#endif
