#include "protocol/ranking.h"

#include "common/util/memory.h"

static void deal_ranks(struct ranking *ranking, const struct plan *plan, bool independent)
{
    for (size_t i = 0; i < plan->subjob_count; i++) {
        if (!ranking->subjobs[i].included || plan->subjobs[i].independent != independent)
            continue;
        ranking->subjobs[i].first_rank = ranking->rank_count;
        ranking->rank_count += plan->subjobs[i].count;
    }
}

struct ranking *ranking_create(const struct plan *plan, const struct event_release *release)
{
    struct ranking *ranking = xcalloc(1, sizeof *ranking);

    ranking->subjobs = xcalloc(plan->subjob_count, sizeof *ranking->subjobs);
    for (size_t i = 0; i < plan->subjob_count; i++)
        ranking->subjobs[i].included = true;
    for (size_t i = 0; release && i < release->left_out_count; i++) {
        size_t index = release->left_out[i].value;
        if (index < plan->subjob_count)
            ranking->subjobs[index].included = false;
    }
    deal_ranks(ranking, plan, false);
    struct world shared = {0, ranking->rank_count};
    deal_ranks(ranking, plan, true);

    ranking->site_of = xcalloc(ranking->rank_count, sizeof *ranking->site_of);
    for (size_t i = 0; i < plan->subjob_count; i++) {
        const struct plan_subjob *planned = &plan->subjobs[i];
        struct ranked_subjob *subjob = &ranking->subjobs[i];
        subjob->world =
            planned->independent ? (struct world){subjob->first_rank, planned->count} : shared;
        for (uint32_t k = 0; subjob->included && k < planned->count; k++)
            ranking->site_of[subjob->first_rank + k] = planned->site;
    }
    return ranking;
}

void ranking_destroy(struct ranking *ranking)
{
    if (!ranking)
        return;
    free(ranking->subjobs);
    free(ranking->site_of);
    free(ranking);
}
