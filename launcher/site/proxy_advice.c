#include "launcher/site/proxy_advice.h"

#include "common/util/units.h"

#include <sys/param.h>

/* A smaller skew may be only the network's delay, and causes no refusal. */
enum { NOTABLE_SKEW_SECONDS = 60 };

void proxy_advice_check_lifetime(struct run *run, const struct credential *proxy)
{
    const double left = (double)credential_expiry(proxy) - time_now();
    double wanted = run->plan.timeout;

    for (size_t i = 0; i < run->job->subjob_count; i++)
        wanted = MAX(wanted, run->job->subjobs[i].resources.wall_time);
    if (run->plan.timeout)
        wanted = MIN(wanted, run->plan.timeout);
    wanted *= run->plan.retries + 1 - run->plan.attempt;
    if (wanted > left)
        run_say(run,
                "warning: your proxy expires in %s, and the job asks for %s; it will run on, but "
                "if it needs its proxy, make a longer one and use gridproxy renew %s",
                duration_format(left).text, duration_format(wanted).text, run->plan.id);
}

void proxy_advice_add_skew(const json_t *refusal, struct error *why)
{
    const json_t *clock = json_object_get(refusal, "clock");
    const double ahead = json_number_value(clock) - time_now(), skew = ahead < 0 ? -ahead : ahead;

    if (json_is_number(clock) && skew >= NOTABLE_SKEW_SECONDS)
        error_format(why, "%s (the site's clock is %s %s this machine's)", why->text,
                     duration_format(skew).text, ahead > 0 ? "ahead of" : "behind");
}
