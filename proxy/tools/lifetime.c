#include "proxy/tools/gridproxy.h"

#include "common/util/memory.h"
#include "common/util/units.h"
#include "proxy/certificate.h"

#include <ctype.h>
#include <string.h>

enum { MAX_HOURS = 100 * 365 * 24 };

static int parse_lifetime(const char *text, long *seconds, struct error *err)
{
    /* A bare number is hours to one user and seconds to another, so it is refused. */
    const struct duration_style style = {.pair_unit = 60,
                                         .longest = (double)MAX_HOURS * SECONDS_PER_HOUR};
    double duration;

    if (duration_parse_as(text, style, &duration, err) < 0)
        return -1;
    *seconds = (long)duration;
    return 0;
}

int option_lifetime(const struct invocation *call, long *seconds, struct error *err)
{
    const char *text = option_value(call, "valid");
    long hours = -1;

    if (option_number(call, "hours", 0, MAX_HOURS, &hours, err) < 0)
        return -1;
    if (hours >= 0 && text)
        return error_set(err, "-valid and -hours both give the time; use one");
    if (hours >= 0)
        *seconds = hours * SECONDS_PER_HOUR;
    if (text && parse_lifetime(text, seconds, err) < 0)
        return error_set(err,
                         "-valid %s is not a time; give hours and minutes, as in 12:00, or a "
                         "number with a unit, as in 3d",
                         text);
    return 0;
}
