/* What unit tests share. */
#ifndef COMMON_TEST_UNIT_H
#define COMMON_TEST_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/util/memory.h"

#include <string.h>

#define TEST(name) static void name(void **)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" is not in \"%s\"", part, text);                                       \
    } while (0)

/* The same sequence on every run. */
static inline size_t random_below(size_t limit)
{
    static unsigned short seed[3] = {2119, 1, 0};

    return (size_t)(erand48(seed) * (double)limit);
}

#define RANDOM_OF(array) ((array)[random_below(COUNT_OF(array))])

#endif
