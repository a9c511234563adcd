/* gridrun-renew JOB: what "gridproxy renew" executes to do its work. Each site that still runs the
 * job gets a new delegation from the user's present proxy. */
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/terminal.h"
#include "launcher/tools/follow_job.h"
#include "launcher/tools/site_client.h"
#include "proxy/delegation.h"

/* Returns 1 if the site took a new proxy, 0 if its part has ended, or -1 with `err` set. */
static int delegate(struct site_client *client, const char *job, const struct credential *proxy,
                    struct error *err)
{
    char *job_path = xasprintf("/v1/jobs/%s", job), *proxy_path = xasprintf("%s/proxy", job_path);
    json_t *status = site_client_ask(client, "GET", job_path, nullptr, err), *answer = nullptr;
    const char *public_key = json_get_string(status, "delegation");
    char *chain = public_key ? delegation_sign(proxy, public_key, err) : nullptr;

    if (chain)
        answer = site_client_ask(client, "PUT", proxy_path, json_pack("{ss}", "chain", chain), err);
    int result = answer ? 1 : status && !public_key ? 0 : -1;
    json_decref(answer);
    json_decref(status);
    free(chain);
    free(proxy_path);
    free(job_path);
    return result;
}

/* One site's failure must not cost the others their proxy. */
static int renew_everywhere(const struct plan *plan, const struct credential *proxy)
{
    struct event_base *loop = loop_create();
    unsigned renewed = 0, failed = 0;
    struct error err;

    for (unsigned i = 0; i < plan->site_count; i++) {
        struct site_client *client = site_client_open(loop, plan->sites[i].contact, &err);
        int result = client ? delegate(client, plan_name_at(plan, i).text, proxy, &err) : -1;
        if (result < 0)
            log_error(&err);
        if (result > 0)
            renewed++;
        if (result < 0)
            failed++;
        site_client_destroy(client);
    }
    event_base_free(loop);
    if (renewed)
        printf("Job %s has a proxy that is valid until %s at %u of %zu sites\n", plan->id,
               time_format((double)credential_expiry(proxy)).text, renewed, plan->site_count);
    else if (!failed)
        log_line("job %s has ended, and needs no proxy", plan->id);
    return renewed && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int find_running_job(const char *id, struct plan *plan, struct error *err)
{
    struct watch watch;
    int result = watch_open(&watch, id, err) < 0 ? -1 : watch_read_plan(&watch, plan, err);

    if (result == 0 && watch_has_ended(&watch))
        result = error_set(err, "job %s has ended, and needs no proxy", id);
    else if (result == 0 && plan->throwaway)
        result = error_set(err, "job %s runs on local sites, which use no proxy of yours", id);
    watch_clear(&watch);
    return result;
}

int main(int argc, char **argv)
{
    struct credential *proxy = nullptr;
    struct plan plan = {};
    struct error err = {"this program is started by \"gridproxy renew JOB\""};
    int status = EXIT_FAILURE;

    process_fill_standard_fds();
    terminal_find();
    if (argc == 2 && find_running_job(argv[1], &plan, &err) == 0
        && (proxy = credential_load_proxy(nullptr, &err)))
        status = renew_everywhere(&plan, proxy);
    else
        log_error(&err);
    credential_destroy(proxy);
    plan_clear(&plan);
    return status;
}
