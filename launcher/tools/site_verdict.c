#include "launcher/tools/site_verdict.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "launcher/tools/site_client.h"

static json_t *ask_site(const struct plan *plan, unsigned site, struct error *err)
{
    struct event_base *loop = loop_create();
    struct site_client *client = site_client_open(loop, plan->sites[site].contact, err);
    char *path = xasprintf("/v1/jobs/%s", plan_name_at(plan, site).text);
    json_t *answer = client ? site_client_ask(client, "GET", path, nullptr, err) : nullptr;

    free(path);
    site_client_destroy(client);
    event_base_free(loop);
    return answer;
}

/* A site records an end only once it knows how the whole job ended, so any one site will do. */
int site_verdict_ask(const struct plan *plan, json_t *status, struct error *err)
{
    static const char *const keys[] = {"state", "exit_code", "reason", "error", "ended"};
    int result = -1;

    for (unsigned site = 0; result < 1 && site < plan->site_count; site++) {
        json_t *answer = ask_site(plan, site, err);
        if (answer)
            result = json_get_string(answer, "ended") ? 1 : 0;
        for (size_t i = 0; result == 1 && i < COUNT_OF(keys); i++)
            json_object_set(status, keys[i], json_object_get(answer, keys[i]));
        json_decref(answer);
    }
    return result;
}
