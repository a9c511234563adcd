#include "protocol/plan.h"

#include "common/util/json.h"
#include "common/util/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char id_characters[] = "abcdefghijklmnopqrstuvwxyz0123456789";

bool plan_is_id(const char *text)
{
    return strspn(text, id_characters) == PLAN_ID_LENGTH && !text[PLAN_ID_LENGTH];
}

void plan_choose_id(struct plan *plan)
{
    uint16_t random[PLAN_ID_LENGTH];

    if (getentropy(random, sizeof random) < 0)
        abort();
    /* A letter first, so that no tool takes an id for a number. */
    for (size_t i = 0; i < PLAN_ID_LENGTH; i++)
        plan->id[i] = id_characters[random[i] % (i ? strlen(id_characters) : 'z' - 'a' + 1)];
    plan->id[PLAN_ID_LENGTH] = '\0';
}

struct plan_name plan_name_at(const struct plan *plan, unsigned site)
{
    struct plan_name name;

    snprintf(name.text, sizeof name.text, "%s.%u", plan->id, site);
    return name;
}

bool plan_site_has(const struct plan *plan, unsigned site, enum start_type start)
{
    for (size_t i = 0; i < plan->subjob_count; i++)
        if (plan->subjobs[i].site == site && plan->subjobs[i].start == start)
            return true;
    return false;
}

bool plan_site_starts_early(const struct plan *plan, unsigned site)
{
    for (size_t i = 0; i < plan->subjob_count; i++)
        if (plan->subjobs[i].start == START_LOOSE_BARRIER)
            return false;
    return !plan_site_has(plan, site, START_STRICT_BARRIER);
}

json_t *plan_to_json(const struct plan *plan)
{
    json_t *sites = json_array(), *subjobs = json_array();

    for (size_t i = 0; i < plan->site_count; i++) {
        const struct plan_site *site = &plan->sites[i];
        /* The stored form has no kind: a site without an agent is one with port 0. */
        int port = site->kind == SITE_AGENT ? site->port : 0;
        json_array_append_new(sites, json_pack("{so so si}", "contact", json_text(site->contact),
                                               "host", json_text(site->host), "port", port));
    }
    for (size_t i = 0; i < plan->subjob_count; i++) {
        const struct plan_subjob *subjob = &plan->subjobs[i];
        json_array_append_new(subjobs, json_pack("[iiibi]", subjob->site, subjob->count,
                                                 subjob->start, subjob->independent, subjob->lan));
    }
    return json_pack("{ss? ss so so sf sf si sb sb sb}", "overlay", plan->overlay, "id", plan->id,
                     "sites", sites, "subjobs", subjobs, "lease", plan->lease, "timeout",
                     plan->timeout, "stdin_rank", (int)plan->stdin_rank, "route_tcp",
                     plan->route_tcp, "native_collectives", plan->native_collectives, "throwaway",
                     plan->throwaway);
}

static int read_sites(json_t *sites, struct plan *plan, struct error *err)
{
    if (json_array_size(sites) < 1 || json_array_size(sites) > PLAN_MAX_SITES)
        return error_set(err, "a job has from 1 to %d sites", PLAN_MAX_SITES);
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const char *contact, *host;
        int port;
        if (json_unpack(json_array_get(sites, i), "{ss ss si}", "contact", &contact, "host", &host,
                        "port", &port)
                < 0
            || port < 0 || port > UINT16_MAX)
            return error_set(err, "site %zu of the plan is malformed", i);
        enum site_kind agentless = plan->throwaway ? SITE_THIS_MACHINE : SITE_SSH;
        *ARRAY_APPEND(plan->sites, plan->site_count) = (struct plan_site){
            xstrdup(contact), xstrdup(host), port, port ? SITE_AGENT : agentless};
    }
    return 0;
}

static int read_subjobs(json_t *subjobs, struct plan *plan, struct error *err)
{
    long ranks = 0;

    if (json_array_size(subjobs) < 1 || json_array_size(subjobs) > JOB_MAX_SUBJOBS)
        return error_set(err, "a job has from 1 to %d sub-jobs", JOB_MAX_SUBJOBS);
    for (size_t i = 0; i < json_array_size(subjobs); i++) {
        int site, count, start, independent, lan;
        if (json_unpack(json_array_get(subjobs, i), "[iiibi]", &site, &count, &start, &independent,
                        &lan)
                < 0
            || site < 0 || site >= (int)plan->site_count || count < 1 || start < 0
            || start > START_NO_BARRIER || (size_t)lan >= json_array_size(subjobs))
            return error_set(err, "sub-job %zu of the plan is malformed", i);
        if ((ranks += count) > JOB_MAX_RANKS)
            return error_set(err, "a job has at most %d ranks", JOB_MAX_RANKS);
        *ARRAY_APPEND(plan->subjobs, plan->subjob_count) = (struct plan_subjob){
            (unsigned)site, (uint32_t)count, (enum start_type)start, independent, (unsigned)lan};
    }
    return 0;
}

int plan_from_json(json_t *json, struct plan *plan, struct error *err)
{
    const double longest = 1e9;
    const char *id;
    json_t *sites, *subjobs;
    json_error_t why;

    *plan = (struct plan){0};
    if (json_unpack_ex(json, &why, 0, "{ss so so sF sF}", "id", &id, "sites", &sites, "subjobs",
                       &subjobs, "lease", &plan->lease, "timeout", &plan->timeout)
        < 0)
        return error_set(err, "the plan is malformed: %s", why.text);
    if (!plan_is_id(id))
        return error_set(err, "a job's id is %d lower-case letters and digits", PLAN_ID_LENGTH);
    if (plan->lease < 0 || plan->lease > longest || plan->timeout < 0 || plan->timeout > longest)
        return error_set(err, "the plan's lease or time limit is out of range");
    memcpy(plan->id, id, sizeof plan->id);
    plan->stdin_rank = json_get_integer(json, "stdin_rank");
    plan->overlay = xstrdup(json_get_string(json, "overlay"));
    plan->route_tcp = json_get_flag(json, "route_tcp");
    plan->native_collectives = json_get_flag(json, "native_collectives");
    plan->throwaway = json_get_flag(json, "throwaway");
    return read_sites(sites, plan, err) < 0 ? -1 : read_subjobs(subjobs, plan, err);
}

void plan_clear(struct plan *plan)
{
    for (size_t i = 0; i < plan->site_count; i++) {
        free(plan->sites[i].contact);
        free(plan->sites[i].host);
    }
    free(plan->overlay);
    free(plan->sites);
    free(plan->subjobs);
    *plan = (struct plan){0};
}
