#include "launcher/coordinator/planning.h"

#include "common/util/memory.h"
#include "gass/install/software.h"
#include "protocol/files.h"
#include "rsl/limit.h"
#include "rsl/template.h"

#include <string.h>
#include <sys/param.h>

/* Seconds. Members beat once a second, so a shorter lease would expire between beats. */
enum { SHORTEST_LEASE = 3, LONGEST_LEASE = 1000000000 };

/* A site on this machine uses the tree where it is. Any other needs its key, which takes a listing.
 */
static int plan_software(const struct job *job, struct subjob *subjob, bool is_local,
                         struct error *err)
{
    struct location *tree = &subjob->software;

    if (tree->place == PLACE_URL)
        return error_set(err, "software cannot come from a URL; name a folder");
    if (tree->place != PLACE_SUBMIT || subjob->software_key)
        return 0;
    if (is_local) {
        replace_text(&tree->path, template_quote(tree->path));
        tree->place = PLACE_SITE;
        return 0;
    }
    for (const struct subjob *other = job->subjobs; other < subjob && !subjob->software_key;
         other++)
        if (other->software_key && strcmp(other->software.path, tree->path) == 0)
            subjob->software_key = xstrdup(other->software_key);
    json_t *filter = job_software_filter();
    if (!subjob->software_key)
        subjob->software_key = software_make_key(tree->path, filter, err);
    json_decref(filter);
    return subjob->software_key ? 0 : error_set(err, "%s; check the path of --software", err->text);
}

/* Returns the site's number, or -1. */
static long find_site(struct attempt *attempt, struct subjob *subjob, struct error *err)
{
    struct plan *plan = &attempt->run.plan;
    const char *name = subjob->contact ? subjob->contact : "local0";
    struct site_defaults defaults;
    size_t count = plan->site_count;
    long site =
        sites_conf_find_route(name, plan->throwaway, &attempt->routes, &count, &defaults, err);

    if (site < 0)
        return -1;
    struct contact *contact = &attempt->routes[site].contact;
    if (site == PLAN_MAX_SITES) {
        contact_clear(contact);
        return error_set(err, "a job has at most %d sites", PLAN_MAX_SITES);
    }
    sites_conf_apply(&defaults, subjob);
    if (count > plan->site_count)
        *ARRAY_APPEND(plan->sites, plan->site_count) =
            (struct plan_site){xstrdup(name), xstrdup(contact->host),
                               contact->kind == SITE_AGENT ? contact->port : 0, contact->kind};
    return plan_software(attempt->run.job, subjob,
                         plan->throwaway || contact->kind == SITE_THIS_MACHINE, err)
                   < 0
               ? -1
               : site;
}

static void number_lans(struct run *run)
{
    json_t *numbers = json_object();

    for (size_t i = 0; i < run->plan.subjob_count; i++) {
        const char *id = strv_get(&run->job->subjobs[i].environment, "GLOBUS_LAN_ID");
        char *key = id ? xasprintf("id %s", id) : xasprintf("site %u", run->plan.subjobs[i].site);
        if (!json_object_get(numbers, key))
            json_object_set_new_nocheck(numbers, key,
                                        json_integer((json_int_t)json_object_size(numbers)));
        run->plan.subjobs[i].lan = (unsigned)json_integer_value(json_object_get(numbers, key));
        free(key);
    }
    json_decref(numbers);
}

static void plan_long_run(const struct job *job, struct plan *plan)
{
    const struct long_run *long_run = &job->long_run;
    bool is_long = long_run->retries || long_run->signal;
    struct warning warning = {};

    for (size_t i = 0; i < job->subjob_count; i++)
        is_long |= job->subjobs[i].checkpoint_count > 0;
    if (long_run->signal)
        limit_parse_signal(long_run->signal, &warning, &(struct error){""});
    plan->retries = (unsigned)long_run->retries;
    plan->signal = xstrdup(warning.signal);
    plan->signal_lead = warning.lead;
    plan->grace = !long_run->grace && is_long ? PLAN_DEFAULT_GRACE : long_run->grace;
}

int planning_make(struct attempt *attempt, struct error *err)
{
    struct run *run = &attempt->run;
    const struct options *options = run->options;
    struct plan *plan = &run->plan;

    *plan = (struct plan){
        .lease = options->lease ? MAX(options->lease, SHORTEST_LEASE) : LONGEST_LEASE,
        .timeout = options->timeout,
        .stdin_rank = options->stdin_rank == OPTIONS_NO_STDIN || options->detach
                          ? PLAN_NO_STDIN
                          : options->stdin_rank,
        .begin = options->begin,
        .overlay = xstrdup(options->overlay),
        .route_tcp = options->route_tcp,
        .no_compression = options->no_compression,
        .native_collectives = options->native_collectives,
        .mpi = options->mpi,
        .throwaway = options->local,
    };
    plan_choose_id(plan);
    plan_long_run(run->job, plan);
    for (size_t i = 0; i < run->job->subjob_count; i++) {
        struct subjob *subjob = &run->job->subjobs[i];
        long site = find_site(attempt, subjob, err);
        if (site < 0)
            return -1;
        /* A loose sub-job is left out only when its last alternative fails. */
        bool has_fallback = subjob->alternative && subjob->start == START_LOOSE_BARRIER;
        *ARRAY_APPEND(plan->subjobs, plan->subjob_count) = (struct plan_subjob){
            (unsigned)site, (uint32_t)subjob->count,
            has_fallback ? START_STRICT_BARRIER : subjob->start, subjob->independent, 0};
    }
    number_lans(run);
    return 0;
}

int planning_restore(struct attempt *attempt, json_t *plan, struct error *err)
{
    struct run *run = &attempt->run;
    int result = plan_from_json(plan, &run->plan, err);

    attempt->routes = xcalloc(run->plan.site_count, sizeof *attempt->routes);
    for (size_t i = 0; result == 0 && i < run->plan.site_count; i++)
        result = sites_conf_resolve(run->plan.sites[i].contact, &attempt->routes[i].contact,
                                    &attempt->routes[i].defaults, err);
    if (result == 0 && run->plan.subjob_count != run->job->subjob_count)
        return error_set(err, "the job's record is damaged");
    return result;
}

void planning_clear(struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->run.plan.site_count; i++)
        contact_clear(&attempt->routes[i].contact);
    free(attempt->routes);
    attempt->routes = nullptr;
    plan_clear(&attempt->run.plan);
}

bool planning_take_alternatives(struct run *run, unsigned site)
{
    bool took = false;

    for (size_t i = 0; i < run->plan.subjob_count; i++) {
        struct subjob *subjob = &run->job->subjobs[i], *alternative = subjob->alternative;
        if (run->plan.subjobs[i].site != site || !alternative)
            continue;
        subjob->alternative = nullptr;
        subjob_clear(subjob);
        *subjob = *alternative;
        free(alternative);
        took = true;
    }
    return took;
}
