#include "launcher/coordinator/explain.h"

#include "common/util/memory.h"
#include "common/util/units.h"
#include "gass/output/output_record.h"
#include "launcher/site/site.h"
#include "protocol/mpi_mode.h"
#include "transport/overlay/measures.h"
#include "transport/overlay/shape.h"

#include <sys/param.h>

/* How long to wait for links. A connection that a firewall drops would take longer to fail. */
static const double LINK_SECONDS = 3;

struct picture {
    const struct run *run;
    const struct topology *topology;
    const struct shape *shape;
    unsigned site_count;
    struct ranking *ranking;
    struct strv names; /* by member; safe on a terminal and inside Graphviz's quotes */
    FILE *out;
};

static const struct shape *shape_of(const struct plan *plan)
{
    struct error checked;

    return shape_find(plan->overlay, (unsigned)plan->site_count, &checked);
}

static bool lacks_link(const struct run *run, unsigned a, unsigned b)
{
    return shape_streams(shape_of(&run->plan), a, b, (unsigned)run->plan.site_count)
           && !job_state_site_is_over(run->state, a) && !job_state_site_is_over(run->state, b)
           && !topology_is_linked(overlay_topology(run->overlay), a, b);
}

/* Until a site has announced its link to this host, no route through this host is known. */
static bool has_announced(const struct run *run, unsigned site)
{
    return run->plan.site_count == 1 || job_state_site_is_over(run->state, site)
           || topology_is_linked(overlay_topology(run->overlay), site, PLAN_LAUNCHER(&run->plan));
}

bool explain_is_ready(const struct attempt *attempt)
{
    const struct run *run = &attempt->run;

    for (unsigned a = 0; a < run->plan.site_count; a++)
        for (unsigned b = 0; b < run->plan.site_count; b++)
            if (lacks_link(run, a, b) || !has_announced(run, a))
                return time_monotonic() > attempt->checked_in + LINK_SECONDS;
    return true;
}

static char *make_plain(const char *text)
{
    char *plain = xstrdup(text ? text : "?");

    for (char *at = plain; *at; at++)
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\' || *at == '&')
            *at = '?';
    return plain;
}

static struct short_text format_round_trip(uint64_t microseconds)
{
    struct short_text formatted;

    snprintf(formatted.text, sizeof formatted.text, microseconds < 1000 ? "%.2f ms" : "%.1f ms",
             (double)microseconds / 1000);
    return formatted;
}

static uint32_t round_trip(const struct picture *picture, unsigned a, unsigned b)
{
    return topology_best_round_trip(picture->topology, a, b);
}

static struct short_text format_ranks(uint32_t first, uint32_t count)
{
    struct short_text formatted;

    if (count == 1)
        snprintf(formatted.text, sizeof formatted.text, "%u", first);
    else
        snprintf(formatted.text, sizeof formatted.text, "%u-%u", first, first + count - 1);
    return formatted;
}

static void print_ranks(const struct picture *picture, size_t subjob, uint32_t offset,
                        uint32_t count, const char *node)
{
    const struct plan_subjob *planned = &picture->run->plan.subjobs[subjob];
    char *plain = make_plain(node);

    fprintf(picture->out, "  %-11s site %s, LAN %u, node %s\n",
            format_ranks(picture->ranking->subjobs[subjob].first_rank + offset, count).text,
            picture->names.items[planned->site], planned->lan, plain);
    free(plain);
}

struct subjob_search {
    const struct picture *picture;
    size_t subjob;
    bool found;
};

static void print_run(void *context, const struct placement_run *placed)
{
    struct subjob_search *search = context;

    if (placed->subjob != search->subjob)
        return;
    search->found = true;
    print_ranks(search->picture, placed->subjob, placed->offset, placed->count, placed->node_name);
}

static void print_placement(const struct picture *picture)
{
    const struct run *run = picture->run;

    fputs("Ranks\n", picture->out);
    for (size_t i = 0; i < run->plan.subjob_count; i++) {
        struct subjob_search search = {picture, i, !picture->ranking->subjobs[i].included};
        if (!search.found)
            job_state_visit_placement(run->state, print_run, &search);
        if (!search.found)
            print_ranks(picture, i, 0, run->plan.subjobs[i].count, "to be chosen by the scheduler");
    }
}

static void print_mpis(const struct picture *picture, const struct event_release *release)
{
    const struct plan *plan = &picture->run->plan;
    const char *mode = release->carried ? "carried" : "direct";

    fprintf(picture->out, "\nMPI, %s\n",
            release->undecided ? "carried unless all ranks load one MPICH on UCX" : mode);
    for (size_t i = 0; i < plan->subjob_count; i++) {
        const struct ranked_subjob *ranked = &picture->ranking->subjobs[i];
        const char *name = mpi_mode_name_library(picture->run->state, i);
        char *plain = make_plain(name ? name : "not known until the program starts it");
        if (ranked->included)
            fprintf(picture->out, "  %-11s %s: %s\n",
                    format_ranks(ranked->first_rank, plan->subjobs[i].count).text,
                    picture->names.items[plan->subjobs[i].site], plain);
        free(plain);
    }
    if (release->carrier)
        fprintf(picture->out, "  the carrier is this host's MPICH %s, sent to sites with another\n",
                release->carrier);
}

static void print_route(const struct picture *picture, unsigned from, unsigned to)
{
    int *first_hop = xcalloc(picture->site_count + 1, sizeof *first_hop);
    uint64_t total = 0;
    unsigned hops = 0;
    bool measured = true;

    fprintf(picture->out, "  %s to %s: tcp", picture->names.items[from], picture->names.items[to]);
    for (; from != to && hops <= picture->site_count; from = (unsigned)first_hop[to]) {
        topology_find_routes(picture->topology, from, first_hop);
        if (first_hop[to] == TOPOLOGY_NO_PATH)
            break;
        if (hops++)
            fprintf(picture->out, hops == 2 ? ", relayed through %s" : ", then %s",
                    picture->names.items[from]);
        uint32_t time = round_trip(picture, from, (unsigned)first_hop[to]);
        total += time;
        measured &= time > TOPOLOGY_UNMEASURED;
    }
    free(first_hop);
    if (hops == 1)
        fputs(", direct", picture->out);
    if (hops && measured)
        fprintf(picture->out, ", round trip %s", format_round_trip(total).text);
    fputc('\n', picture->out);
}

static bool takes_part(const struct picture *picture, unsigned site)
{
    return !job_state_site_is_over(picture->run->state, site);
}

static void print_routes(const struct picture *picture)
{
    fputs(
        picture->run->plan.route_tcp
            ? "\nRoutes\n  within a site: tcp, through its gateway\n"
            : "\nRoutes\n  within a node: vendor, through shared memory\n  within a site: vendor\n",
        picture->out);
    for (unsigned a = 0; a < picture->site_count; a++)
        for (unsigned b = a + 1; b < picture->site_count; b++)
            if (takes_part(picture, a) && takes_part(picture, b))
                print_route(picture, a, b);
}

static void print_links(const struct picture *picture)
{
    struct measures measures = measures_take(picture->topology, picture->site_count);

    fprintf(picture->out, "\nLinks, in the shape %s\n", shape_name(picture->shape));
    for (unsigned a = 0; a < picture->site_count; a++)
        for (unsigned b = a + 1; b < picture->site_count; b++)
            if (round_trip(picture, a, b) || lacks_link(picture->run, a, b))
                fprintf(picture->out, "  %s - %s: %s\n", picture->names.items[a],
                        picture->names.items[b],
                        round_trip(picture, a, b)
                            ? format_round_trip(round_trip(picture, a, b)).text
                            : "neither can reach the other");
    fprintf(picture->out, "  degree %u, ", measures.degree);
    if (measures.connected)
        fprintf(picture->out, "diameter %u, ", measures.diameter);
    else
        fputs("not connected, ", picture->out);
    fprintf(picture->out, "bisection width %u%s\n", measures.bisection,
            measures.bisection_is_exact ? "" : " (an estimate)");
}

static void draw_site(const struct picture *picture, unsigned site)
{
    const struct plan *plan = &picture->run->plan;
    const char *before = "\\nranks ";

    fprintf(picture->out, "  s%u [label=\"%s", site, picture->names.items[site]);
    for (size_t i = 0; i < plan->subjob_count; i++) {
        if (plan->subjobs[i].site != site || !picture->ranking->subjobs[i].included)
            continue;
        fprintf(picture->out, "%s%s", before,
                format_ranks(picture->ranking->subjobs[i].first_rank, plan->subjobs[i].count).text);
        before = ", ";
    }
    fputs("\"]\n", picture->out);
}

static void draw(const struct picture *picture)
{
    unsigned launcher = picture->site_count;
    bool relays = !measures_take(picture->topology, picture->site_count).connected;

    fputs("graph job {\n  layout=neato; overlap=scale; sep=\"+30\"\n"
          "  node [shape=box, style=rounded, fontname=sans]; edge [fontname=sans, fontsize=10]\n",
          picture->out);
    if (relays)
        fprintf(picture->out, "  s%u [label=\"%s\", shape=ellipse]\n", launcher,
                picture->names.items[launcher]);
    for (unsigned a = 0; a < picture->site_count; a++) {
        draw_site(picture, a);
        for (unsigned b = 0; b < a; b++)
            if (round_trip(picture, a, b))
                fprintf(picture->out, "  s%u -- s%u [label=\"%s\"]\n", b, a,
                        format_round_trip(round_trip(picture, a, b)).text);
        if (relays)
            fprintf(picture->out, "  s%u -- s%u [style=dashed]\n", a, launcher);
    }
    fputs("}\n", picture->out);
}

void explain_print(struct attempt *attempt, const struct event_release *release)
{
    struct run *run = &attempt->run;
    struct picture picture = {run,
                              overlay_topology(run->overlay),
                              shape_of(&run->plan),
                              (unsigned)run->plan.site_count,
                              ranking_create(&run->plan, release),
                              {},
                              nullptr};
    char *text = nullptr;
    size_t size = 0;

    for (unsigned site = 0; site < picture.site_count; site++)
        strv_take(&picture.names, make_plain(site_name(attempt->sites[site])));
    strv_add(&picture.names, "the submit host");
    picture.out = xcheck(open_memstream(&text, &size));
    if (run->options->draw) {
        draw(&picture);
    } else {
        print_placement(&picture);
        print_mpis(&picture, release);
        print_routes(&picture);
        if (picture.site_count > 1)
            print_links(&picture);
    }
    fclose(picture.out);
    for (size_t at = 0, piece; run->front->channel && (piece = MIN(size - at, FRAME_BODY_MAX));
         at += piece)
        frame_put(run->front->channel->output, (struct frame){OUTPUT_STDOUT, 0, (uint32_t)piece},
                  text + at);
    free(text);
    strv_clear(&picture.names);
    ranking_destroy(picture.ranking);
}
