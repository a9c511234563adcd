#include "protocol/plan.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/schema.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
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

    if (plan->retries)
        snprintf(name.text, sizeof name.text, "%s.%u.%u", plan->id, site, plan->attempt);
    else
        snprintf(name.text, sizeof name.text, "%s.%u", plan->id, site);
    return name;
}

double plan_grace(const struct plan *plan)
{
    return plan->grace ? plan->grace : PLAN_DEFAULT_GRACE;
}

double plan_respite(const struct plan *plan)
{
    return MIN(plan->signal_lead, plan_grace(plan));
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

/* A site's kind is not encoded: a site without an agent has port 0. */
static SCHEMA(plan_site, TEXT(plan_site, contact), TEXT(plan_site, host), FIELD(plan_site, port));
static TUPLE(plan_subjob, FIELD(plan_subjob, site), FIELD(plan_subjob, count),
             FIELD(plan_subjob, start), FIELD(plan_subjob, independent), FIELD(plan_subjob, lan));
static SCHEMA(plan, ARRAY(plan, sites, site_count, plan_site),
              ARRAY(plan, subjobs, subjob_count, plan_subjob), FIELD(plan, lease),
              FIELD(plan, timeout), OPTIONAL(plan, begin), OPTIONAL(plan, stdin_rank),
              OPTIONAL(plan, overlay), OPTIONAL(plan, route_tcp), OPTIONAL(plan, no_compression),
              OPTIONAL(plan, native_collectives), OPTIONAL(plan, mpi), OPTIONAL(plan, throwaway),
              OPTIONAL(plan, attempt), OPTIONAL(plan, retries), OPTIONAL(plan, signal),
              OPTIONAL(plan, signal_lead), OPTIONAL(plan, grace),
              OPTIONAL(plan, discards_checkpoint));

json_t *plan_to_json(const struct plan *plan)
{
    json_t *json = ENCODE(plan, plan);

    json_object_set_new(json, "id", json_string(plan->id));
    return json;
}

static int check_sites(struct plan *plan, struct error *err)
{
    if (plan->site_count < 1 || plan->site_count > PLAN_MAX_SITES)
        return error_set(err, "a job has from 1 to %d sites", PLAN_MAX_SITES);
    for (size_t i = 0; i < plan->site_count; i++) {
        struct plan_site *site = &plan->sites[i];
        if (site->port < 0 || site->port > UINT16_MAX)
            return error_set(err, "site %zu of the plan is malformed", i);
        bool is_local = plan->throwaway || contact_is_here(site->contact);
        site->kind = site->port ? SITE_AGENT : is_local ? SITE_THIS_MACHINE : SITE_SSH;
    }
    return 0;
}

static int check_subjobs(const struct plan *plan, struct error *err)
{
    long ranks = 0;

    if (plan->subjob_count < 1 || plan->subjob_count > JOB_MAX_SUBJOBS)
        return error_set(err, "a job has from 1 to %d sub-jobs", JOB_MAX_SUBJOBS);
    for (size_t i = 0; i < plan->subjob_count; i++) {
        const struct plan_subjob *subjob = &plan->subjobs[i];
        if (subjob->site >= plan->site_count || subjob->count < 1
            || subjob->start > START_NO_BARRIER || subjob->lan >= plan->subjob_count)
            return error_set(err, "sub-job %zu of the plan is malformed", i);
        if ((ranks += subjob->count) > JOB_MAX_RANKS)
            return error_set(err, "a job has at most %d ranks", JOB_MAX_RANKS);
    }
    return 0;
}

int plan_from_json(json_t *json, struct plan *plan, struct error *err)
{
    const double longest = 1e9;
    const char *id = json_get_string(json, "id");

    if (DECODE(plan, json, plan, err) < 0)
        return error_prefix(err, "the plan is malformed");
    if (!id || !plan_is_id(id))
        return error_set(err, "a job's id is %d lower-case letters and digits", PLAN_ID_LENGTH);
    if (plan->lease < 0 || plan->lease > longest || plan->timeout < 0 || plan->timeout > longest)
        return error_set(err, "the plan's lease or time limit is out of range");
    if (plan->grace < 0 || plan->grace > longest || plan->signal_lead < 0
        || plan->signal_lead > longest || plan->retries > JOB_MAX_RETRIES
        || plan->attempt > plan->retries)
        return error_set(err, "the plan's grace, warning or attempt is out of range");
    memcpy(plan->id, id, sizeof plan->id);
    return check_sites(plan, err) < 0 ? -1 : check_subjobs(plan, err);
}

void plan_clear(struct plan *plan)
{
    CLEAR(plan, plan);
}
