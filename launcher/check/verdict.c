#include "launcher/check/verdict.h"

#include "common/util/memory.h"

static bool has_failed(const struct findings *findings, enum layer layer)
{
    return findings_count(findings, layer, layer, RESULT_FAIL) > 0;
}

/* Each site whose MPI failed; for another layer, the sites of its first failure. */
static json_t *list_sites(const struct findings *findings, const struct finding *first)
{
    json_t *sites = json_copy(first->sites);

    for (const struct finding *other = first + 1; other < findings->items + findings->count;
         other++)
        if (other->layer == LAYER_VENDOR_ROUTE && other->result == RESULT_FAIL)
            json_array_extend(sites, other->sites);
    return sites;
}

/* Each run includes the layers of the runs before it, so the lowest layer that fails is blamed. */
static const char *explain(const struct findings *findings, enum layer lowest)
{
    if ((lowest == LAYER_TCP_ROUTE || lowest == LAYER_TRANSLATION || lowest == LAYER_MIXED_ROUTES)
        && has_failed(findings, LAYER_MIXED_ROUTES)
        && findings_count(findings, LAYER_VENDOR_ROUTE, LAYER_VENDOR_ROUTE, RESULT_SKIP))
        return "a site had no room to run the tester alone, so the fault may also be in that "
               "site's MPI; run gridcheck --tester traffic, which fits every site, to tell which";
    switch (lowest) {
    case LAYER_SHARED:
        return "the tester fails over every layer, so the fault is in the program or in what they "
               "share: MPI, the environment or gridrun's start-up; run it under a site's own "
               "mpiexec, and gridcheck --tester traffic, to tell which";
    case LAYER_VENDOR_ROUTE:
        if (has_failed(findings, LAYER_TCP_ROUTE) || has_failed(findings, LAYER_TRANSLATION))
            return "the tester fails there over both routes, so the fault is in that site's MPI, "
                   "its nodes or its copy of the program; compare them with a site that passes";
        return "the tester passes over the TCP route, so the fault is in the site's own MPI or "
               "network; tell its administrator, and run with --route tcp meanwhile";
    case LAYER_TCP_ROUTE:
        return "the tester passes over each site's own MPI, so the fault is in the TCP route; "
               "report it to gridrun's maintainers, with the output of gridcheck --json";
    case LAYER_CARRIER:
        return "the tester passes over each site's own MPI, and fails on the carrier with the TCP "
               "route and without it, so "
               "the fault is in the carrier; report it to gridrun's maintainers, "
               "with the output of gridcheck --json";
    case LAYER_TRANSLATION:
        return "each site's own MPI passes, and so does the carrier alone, so the fault is in the "
               "translation between them; report it to gridrun's maintainers, with the output of "
               "gridcheck --json";
    case LAYER_MIXED_ROUTES:
        return "the tester passes over each route alone, so the fault is in how they combine; run "
               "with --route tcp --collectives native, and report it to gridrun's maintainers";
    default:
        return "the tester passes with MPICH's own collectives; run with --collectives native, and "
               "report it to gridrun's maintainers";
    }
}

void verdict_reach(struct findings *findings)
{
    const struct finding *first = findings_fault(findings);
    /* The carrier's run has a tester of its own, and so cannot clear the program. */
    const size_t passes =
        findings_count(findings, LAYER_VENDOR_ROUTE, LAYER_COLLECTIVES, RESULT_PASS)
        - findings_count(findings, LAYER_CARRIER, LAYER_CARRIER, RESULT_PASS);

    if (!first)
        return;
    const enum layer layer = passes ? first->layer : LAYER_SHARED;
    findings->verdict = (struct finding){
        .layer = layer,
        .result = RESULT_FAIL,
        .sites = layer == LAYER_SHARED ? json_array() : list_sites(findings, first),
        .detail = xasprintf("%s; %s", first->detail, explain(findings, layer)),
    };
}
