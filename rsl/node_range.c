#include "rsl/node_range.h"

#include "common/util/memory.h"
#include "rsl/job.h"

#include <string.h>

#define DIGITS "0123456789"

enum { DIGITS_MAX = 9, NAME_LENGTH_MAX = 253 };

struct range {
    long first, last;
    int width; /* leading zeros are kept */
};

static bool read_number(const char **at, long *number)
{
    size_t digits = strspn(*at, DIGITS);

    *number = strtol(*at, nullptr, 10);
    *at += digits;
    return digits > 0 && digits <= DIGITS_MAX;
}

static bool read_range(const char **at, struct range *range)
{
    range->width = (int)strspn(*at, DIGITS);
    if (!read_number(at, &range->first))
        return false;
    range->last = range->first;
    if (**at != '-')
        return true;
    ++*at;
    return read_number(at, &range->last) && range->first <= range->last;
}

/* Append each name that starts with `start` and goes on as `pattern` says. */
static bool expand(const char *start, const char *pattern, struct strv *names)
{
    const char *at = strchr(pattern, '['), *end = at ? strchr(at, ']') : nullptr;
    int plain = at ? (int)(at - pattern) : 0;
    bool is_valid = end;

    if (!at) {
        strv_take(names, xasprintf("%s%s", start, pattern));
        return names->count <= JOB_MAX_RANKS;
    }
    for (struct range range; is_valid && at < end;) {
        at++;
        is_valid = read_range(&at, &range) && (at == end || *at == ',');
        for (long number = range.first; is_valid && number <= range.last; number++) {
            char *longer = xasprintf("%s%.*s%0*ld", start, plain, pattern, range.width, number);
            is_valid = strlen(longer) <= NAME_LENGTH_MAX && expand(longer, end + 1, names);
            free(longer);
        }
    }
    return is_valid;
}

static size_t length_of_pattern(const char *list)
{
    const char *at = list;

    while (*(at += strcspn(at, ",[")) == '[')
        at = strchrnul(at, ']');
    return (size_t)(at - list);
}

int node_range_expand(const char *list, struct strv *names, struct error *err)
{
    for (const char *at = list; *(at += strspn(at, ","));) {
        char *pattern = xstrndup(at, length_of_pattern(at));
        bool is_valid = expand("", pattern, names);
        at += strlen(pattern);
        free(pattern);
        if (!is_valid)
            return error_set(err, "\"%.100s\" is not a list of at most %d nodes", list,
                             JOB_MAX_RANKS);
    }
    return 0;
}
