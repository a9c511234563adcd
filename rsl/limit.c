#include "rsl/limit.h"

#include "common/util/memory.h"
#include "common/util/units.h"
#include "rsl/job.h"

#include <string.h>

int limit_parse_time(const char *text, double bare_unit, double *seconds, struct error *err)
{
    double exact;

    if (duration_parse_as(text, (struct duration_style){bare_unit, 0, JOB_MAX_SECONDS}, &exact, err)
        < 0)
        return -1;
    *seconds = (double)(long)exact;
    if (*seconds < exact)
        ++*seconds;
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
