/* Seeded damage to valid input, for tests of decoders. Such tests find most under the
 * sanitizers. */
#ifndef GRAM_TEST_DAMAGE_H
#define GRAM_TEST_DAMAGE_H

#include <jansson.h>
#include <stddef.h>

/* Change, drop or repeat a few bytes. The result, to free, is exactly `*size` bytes long, so that
 * a read past it is caught. */
char *damage_bytes(const void *sound, size_t *size);

/* The same for a string. */
char *damage_text(const char *sound);

/* Parse `sound`, and replace or drop a value or two, at any depth. */
json_t *damage_json(const char *sound);

#endif
