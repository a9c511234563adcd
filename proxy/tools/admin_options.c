#include "proxy/tools/gridadmin.h"

#include "proxy/host_name.h"
#include "proxy/tools/passphrase.h"

enum { MAX_DAYS = 100 * 365 };

struct authority *option_authority(const struct invocation *call, struct error *err)
{
    return authority_open(option_value(call, "ca"), passphrase_source_for(call), err);
}

const char *option_config(const struct invocation *call)
{
    const char *path = option_value(call, "config");

    return path ? path : AGENT_DEFAULT_CONFIG;
}

int option_expiry(const struct invocation *call, long days, time_t *expiry, struct error *err)
{
    if (option_number(call, "days", 1, MAX_DAYS, &days, err) < 0)
        return -1;
    *expiry = time(nullptr) + days * SECONDS_PER_DAY;
    return 0;
}

int option_hosts(const struct invocation *call, struct strv *hosts, struct error *err)
{
    struct strv lists = {};

    option_values(call, "host", &lists);
    for (size_t i = 0; i < lists.count; i++)
        strv_split(hosts, lists.items[i], ",");
    strv_clear(&lists);
    for (size_t i = 0; i < hosts->count; i++)
        if (host_name_check(hosts->items[i], err) < 0)
            return -1;
    if (hosts->count == 0 && option_value(call, "host"))
        return host_name_check(option_value(call, "host"), err);
    return 0;
}
