#include "rsl/limit.h"

#include "common/util/memory.h"
#include "common/util/process.h"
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

int limit_parse_signal(const char *text, struct warning *warning, struct error *err)
{
    const char *at = strchrnul(text, '@');
    char *name = xstrndup(text, (size_t)(at - text));

    *warning = (struct warning){process_read_signal(name, err), .lead = 60};
    free(name);
    if (!warning->signal)
        return error_set(err, "%s; write SIG@TIME, as in USR1@5m", err->text);
    if (strcmp(warning->signal, "KILL") == 0 || strcmp(warning->signal, "STOP") == 0)
        return error_set(err, "no program can catch %s; name a signal such as USR1",
                         warning->signal);
    if (*at && limit_parse_time(at + 1, 1, &warning->lead, err) < 0)
        return -1;
    return warning->lead ? 0
                         : error_set(err, "the ranks need time to save; give it, as in USR1@5m");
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
