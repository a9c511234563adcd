#include "launcher/coordinator/traffic_summary.h"

#include "common/util/json.h"
#include "common/util/units.h"
#include "launcher/coordinator/report.h"

#include <string.h>

enum { BUSIEST_PAIRS = 5 };

static const char *site_of(const json_t *report, const json_t *pair, const char *end)
{
    const json_t *rank =
        json_array_get(json_object_get(report, "ranks"), (size_t)json_get_integer(pair, end));
    const char *site = json_get_string(rank, "site");

    return site ? site : "";
}

static void say_total(struct run *run, const json_t *pairs, const char *route)
{
    uint64_t count = 0, messages = 0, bytes = 0;

    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        if (strcmp(json_get_string(pair, "route"), route) != 0)
            continue;
        count++;
        messages += (uint64_t)json_get_integer(pair, "messages");
        bytes += (uint64_t)json_get_integer(pair, "bytes");
    }
    if (count)
        run_say(run, "route %s: %s in %ju messages, between %ju pairs", route,
                size_format(bytes).text, (uintmax_t)messages, (uintmax_t)count);
}

/* Print the busiest pair between sites and remove it from `report`. False if none is left. */
static bool say_busiest(struct run *run, const json_t *report)
{
    json_t *pairs = json_object_get(report, "pairs");
    const json_t *best = NULL;
    size_t position = 0;

    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        if ((best && json_get_integer(pair, "bytes") <= json_get_integer(best, "bytes"))
            || strcmp(site_of(report, pair, "from"), site_of(report, pair, "to")) == 0)
            continue;
        best = pair;
        position = i;
    }
    if (!best)
        return false;
    run_say(run, "over the WAN: rank %ld at %s sent %s to rank %ld at %s",
            json_get_integer(best, "from"), site_of(report, best, "from"),
            size_format((uint64_t)json_get_integer(best, "bytes")).text,
            json_get_integer(best, "to"), site_of(report, best, "to"));
    json_array_remove(pairs, position);
    return true;
}

void traffic_summary_say(struct attempt *attempt)
{
    struct run *run = &attempt->run;
    json_t *report = report_describe(attempt->report, run, NULL);

    say_total(run, json_object_get(report, "pairs"), "vendor");
    say_total(run, json_object_get(report, "pairs"), "tcp");
    for (int said = 0; said < BUSIEST_PAIRS && say_busiest(run, report); said++)
        continue;
    json_decref(report);
}
