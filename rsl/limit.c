#include "rsl/limit.h"

#include "common/util/memory.h"
#include "rsl/job.h"

#include <string.h>

/* The unit that the `length` bytes at `word` abbreviate, in seconds; 0 if there is none. */
static double unit_seconds(const char *word, size_t length)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {
        {"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}, {"weeks", 604800}};

    for (size_t i = 0; length > 0 && i < COUNT_OF(units); i++)
        if (strncasecmp(word, units[i].name, length) == 0)
            return units[i].seconds;
    return 0;
}

int limit_parse_time(const char *text, double bare_unit, double *seconds, struct error *err)
{
    const char *at = text;
    double total = 0;

    do {
        char *end;
        double amount = strtod(at, &end);
        const char *word = end + strspn(end, " ");
        size_t length = strcspn(word, "0123456789, ");
        double unit = at == text && !*word ? bare_unit : unit_seconds(word, length);
        if (end == at || end != at + strspn(at, "0123456789.") || unit == 0)
            return error_set(err, "\"%.100s\" is not a time; write %s, or 90s, 20m, 72h or 3d",
                             text, bare_unit == 1 ? "seconds" : "minutes");
        total += amount * unit;
        at = word + length + strspn(word + length, ", ");
    } while (*at);
    if (total > JOB_MAX_SECONDS)
        return error_set(err, "\"%.100s\" is too long a time", text);
    *seconds = (double)(long)total;
    *seconds += *seconds < total;
    return 0;
}

int limit_parse_binding(const char *text, char **bind_to, struct error *err)
{
    const char *binding = subjob_binding(text);

    if (!binding && strcasecmp(text, "none") != 0)
        return error_set(
            err, "\"%.100s\" is not supported; write none, hwthread, core, socket or numa", text);
    free(*bind_to);
    *bind_to = xstrdup(binding);
    return 0;
}
