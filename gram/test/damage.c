#include "gram/test/damage.h"

#include "common/test/unit.h"

#include <sys/param.h>

enum { CHANGES_MAX = 4, RUN_MAX = 24 };

char *damage_bytes(const void *sound, size_t *size)
{
    static const char telling[] = "\0\1\x7f\x80\xff\n\r \\\"=[];:-09";
    char *bytes = memcpy(xcalloc(*size + (size_t)CHANGES_MAX * RUN_MAX, 1), sound, *size);

    for (size_t left = 1 + random_below(CHANGES_MAX); left && *size > 1; left--) {
        size_t at = random_below(*size), run = 1 + random_below(MIN(*size - at, RUN_MAX) - 1);
        size_t how = random_below(4);
        if (how == 0) {
            bytes[at] = (char)random_below(256);
        } else if (how == 1) {
            bytes[at] = RANDOM_OF(telling);
        } else if (how == 2) {
            memmove(bytes + at, bytes + at + run, *size - at - run);
            *size -= run;
        } else {
            memmove(bytes + at + run, bytes + at, *size - at);
            *size += run;
        }
    }
    return xreallocarray(bytes, *size, 1);
}

char *damage_text(const char *sound)
{
    size_t size = strlen(sound);
    char *bytes = damage_bytes(sound, &size), *text = xstrndup(bytes, size);

    free(bytes);
    return text;
}

static json_t *odd_value(void)
{
    static const char *const values[] = {
        "null",
        "true",
        "-1",
        "0",
        "1",
        "2",
        "3",
        "65536",
        "0.5",
        "2147483648",
        "-2147483649",
        "1e300",
        "\"\"",
        "\"../x\"",
        "[]",
        "[[]]",
        "{}",
        "[null]",
        "[0,-1,1]",
        "[{}]",
        "4294967297",
        "9223372036854775807",
        "{\"hex\":\"00\"}",
        "{\"hex\":\"f\"}",
    };

    return json_loads(RANDOM_OF(values), JSON_DECODE_ANY, nullptr);
}

static bool has_members(const json_t *json)
{
    return json_array_size(json) || json_object_size(json);
}

static void damage_member(json_t *parent)
{
    size_t index = random_below(json_array_size(parent) + json_object_size(parent));
    void *place = json_object_iter(parent);

    for (size_t i = 0; place && i < index; i++)
        place = json_object_iter_next(parent, place);
    json_t *child = place ? json_object_iter_value(place) : json_array_get(parent, index);
    bool drop = random_below(5) == 0;
    if (has_members(child) && random_below(5))
        damage_member(child);
    else if (place && drop)
        json_object_del(parent, json_object_iter_key(place));
    else if (place)
        json_object_iter_set_new(parent, place, odd_value());
    else if (drop)
        json_array_remove(parent, index);
    else
        json_array_set_new(parent, index, odd_value());
}

json_t *damage_json(const char *sound)
{
    json_t *json = json_loads(sound, 0, nullptr);

    assert_non_null(json);
    for (size_t left = 1 + random_below(2); left && has_members(json); left--)
        damage_member(json);
    return json;
}
