#include "gram/manager/nodes/fences.h"

#include "common/util/memory.h"
#include "gram/fence_puts.h"
#include "gram/node_protocol.h"

#include <sys/param.h>

/* One world's ranks at this site. */
struct gathering {
    const struct fences *fences;
    long round_trip; /* of the fence that is being ended */
    struct world world;
    bool at_site; /* see struct node_fence */
    size_t *nodes;
    size_t node_count, nodes_in;
    json_t *puts;
    /* After the last barrier of MPI only UCX's own connections matter, and those stay in the site.
     */
    bool spans_sites;
};

/* What the sites have brought to one fence of the shared world. */
struct round {
    json_t *puts;
    long round_trip;
    size_t sites_in;
};

struct fences {
    struct site_job *job;
    fences_teller *tell;
    void *context;
    struct gathering *gatherings;
    size_t gathering_count;
    size_t site_count; /* in the shared world; 0 unless we have ranks in it and it spans sites */
    unsigned long completed, *entered; /* counts of fences; `entered` is indexed by site */
    /* No site can be more than one fence ahead of us. */
    struct round rounds[2];
};

static struct gathering *find_gathering(const struct fences *fences, long first_rank, bool at_site)
{
    for (size_t i = 0; i < fences->gathering_count; i++)
        if (fences->gatherings[i].world.first == first_rank
            && fences->gatherings[i].at_site == at_site)
            return &fences->gatherings[i];
    return nullptr;
}

static size_t count_sites(const struct site_job *job, struct world world)
{
    bool *seen = xcalloc(job->plan->site_count, sizeof *seen);
    size_t count = 0;

    for (uint32_t rank = world.first; rank < world.first + world.size; rank++) {
        if (!seen[job->ranking->site_of[rank]])
            count++;
        seen[job->ranking->site_of[rank]] = true;
    }
    free(seen);
    return count;
}

void fences_enrol(struct fences *fences, struct world world, bool at_site, size_t node)
{
    struct gathering *gathering = find_gathering(fences, world.first, at_site);

    if (!gathering) {
        size_t sites = at_site ? 1 : count_sites(fences->job, world);
        gathering = ARRAY_APPEND(fences->gatherings, fences->gathering_count);
        *gathering = (struct gathering){.fences = fences,
                                        .world = world,
                                        .at_site = at_site,
                                        .puts = json_array(),
                                        .spans_sites = sites > 1};
        if (sites > 1)
            fences->site_count = sites;
    }
    *ARRAY_APPEND(gathering->nodes, gathering->node_count) = node;
}

static void send_to_nodes(void *context, json_t *puts, bool complete)
{
    const struct gathering *gathering = context;

    gathering->fences->tell(gathering->fences->context, gathering->nodes, gathering->node_count,
                            MESSAGE(node_fence, gathering->world.first, puts, complete, false,
                                    gathering->round_trip, gathering->at_site));
}

static void let_nodes_out(struct gathering *gathering, json_t *puts, long round_trip)
{
    gathering->round_trip = round_trip;
    puts_send(puts, send_to_nodes, gathering);
}

static void send_to_sites(void *context, json_t *puts, bool complete)
{
    const struct fences *fences = context;

    site_job_emit(fences->job,
                  MESSAGE(event_fence, puts, complete, fences->job->network.status.round_trip));
}

void fences_enter(struct fences *fences, const struct node_fence *message)
{
    struct gathering *gathering = find_gathering(fences, message->world, message->at_site);

    if (!gathering)
        return;
    json_array_extend(gathering->puts, message->puts);
    if (!message->complete || ++gathering->nodes_in < gathering->node_count)
        return;
    gathering->nodes_in = 0;
    if (!gathering->spans_sites) {
        let_nodes_out(gathering, gathering->puts, 0);
        return;
    }
    gathering->spans_sites = !message->last;
    puts_send(gathering->puts, send_to_sites, fences);
}

void fences_hear(struct fences *fences, unsigned site, const struct event_fence *event)
{
    if (site >= fences->job->plan->site_count)
        return;
    struct round *round = &fences->rounds[fences->entered[site] % 2];
    /* A site with no rank in the shared world hears of its fences, and has no use for them. */
    if (fences->entered[site] > fences->completed + 1)
        return;
    json_array_extend(round->puts, event->puts);
    round->round_trip = MAX(round->round_trip, event->round_trip);
    if (!event->complete)
        return;
    fences->entered[site]++;
    if (++round->sites_in != fences->site_count)
        return;
    fences->completed++;
    let_nodes_out(find_gathering(fences, 0, false), round->puts, round->round_trip);
    round->sites_in = 0;
    round->round_trip = 0;
}

struct fences *fences_create(struct site_job *job, fences_teller *tell, void *context)
{
    struct fences *fences = xcalloc(1, sizeof *fences);

    *fences = (struct fences){.job = job, .tell = tell, .context = context};
    fences->entered = xcalloc(job->plan->site_count, sizeof *fences->entered);
    for (size_t i = 0; i < COUNT_OF(fences->rounds); i++)
        fences->rounds[i].puts = json_array();
    return fences;
}

void fences_destroy(struct fences *fences)
{
    for (size_t i = 0; i < fences->gathering_count; i++) {
        json_decref(fences->gatherings[i].puts);
        free(fences->gatherings[i].nodes);
    }
    for (size_t i = 0; i < COUNT_OF(fences->rounds); i++)
        json_decref(fences->rounds[i].puts);
    free(fences->gatherings);
    free(fences->entered);
    free(fences);
}
