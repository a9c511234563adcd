#include "launcher/coordinator/traffic_summary.h"

#include "common/util/json.h"
#include "common/util/units.h"
#include "launcher/coordinator/report.h"

#include <string.h>
#include <sys/param.h>

enum { BUSIEST_PAIRS = 5, RELAYS_NAMED = 5 };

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
    const json_t *best = nullptr;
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

static const char *name_member(const struct run *run, size_t member)
{
    return member < run->plan.site_count ? job_state_site_name(run->state, (unsigned)member)
                                         : "the submit host";
}

static struct error describe_relay(const struct run *run, unsigned from,
                                   const struct relayed *relayed)
{
    struct error text;

    error_format(&text, "from %s to %s through", name_member(run, from),
                 name_member(run, relayed->site));
    for (size_t i = 0; i < relayed->through_count; i++)
        error_format(&text, "%s%s %s", text.text, i ? "," : "",
                     name_member(run, relayed->through[i].value));
    return text;
}

void traffic_summary_trace_relaying(struct run *run, unsigned from,
                                    const struct event_relaying *event)
{
    for (size_t i = 0; i < MIN(event->relay_count, RELAYS_NAMED); i++)
        run_trace(run, "traffic is relayed %s", describe_relay(run, from, &event->relays[i]).text);
    if (event->relay_count > RELAYS_NAMED)
        run_trace(run, "traffic is relayed from %s to %zu more sites", name_member(run, from),
                  event->relay_count - RELAYS_NAMED);
}

static void say_relays(struct run *run)
{
    size_t count = 0;

    for (unsigned from = 0; from < run->plan.site_count; from++) {
        const struct event_done *done = run->state->sites[from].done;
        for (size_t i = 0; done && i < done->relay_count; i++)
            if (++count <= RELAYS_NAMED)
                run_say(run, "relayed: %s %s", size_format(done->relays[i].bytes).text,
                        describe_relay(run, from, &done->relays[i]).text);
    }
    if (count > RELAYS_NAMED)
        run_say(run, "relayed: %zu more pairs of sites, which --report lists",
                count - RELAYS_NAMED);
}

void traffic_summary_say(struct attempt *attempt)
{
    struct run *run = &attempt->run;
    json_t *report = report_describe(attempt->report, run, nullptr);

    say_total(run, json_object_get(report, "pairs"), "vendor");
    say_total(run, json_object_get(report, "pairs"), "tcp");
    for (int said = 0; said < BUSIEST_PAIRS && say_busiest(run, report); said++)
        continue;
    say_relays(run);
    json_decref(report);
}
