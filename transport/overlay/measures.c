#include "transport/overlay/measures.h"

#include "common/util/memory.h"

#include <limits.h>
#include <sys/param.h>

static bool are_linked(const struct topology *topology, unsigned a, unsigned b)
{
    return topology_is_linked(topology, a, b) || topology_is_linked(topology, b, a);
}

static unsigned bisect_exactly(const struct topology *topology, unsigned count)
{
    uint32_t neighbours[MEASURES_EXACT_MAX] = {};
    unsigned best = UINT_MAX;

    for (unsigned a = 0; a < count; a++)
        for (unsigned b = 0; b < count; b++)
            neighbours[a] |= (uint32_t)are_linked(topology, a, b) << b;
    for (uint32_t half = 0; half < 1U << count; half++) {
        unsigned cut = 0;
        if ((unsigned)__builtin_popcount(half) != count / 2)
            continue;
        for (unsigned a = 0; a < count; a++)
            cut += half >> a & 1 ? (unsigned)__builtin_popcount(neighbours[a] & ~half) : 0;
        best = MIN(best, cut);
    }
    return best;
}

/* How many fewer links would be cut if the site changed sides. */
static int gain_of(const struct topology *topology, unsigned count, const bool *left, unsigned site)
{
    int gain = 0;

    for (unsigned other = 0; other < count; other++)
        if (are_linked(topology, site, other))
            gain += left[other] != left[site] ? 1 : -1;
    return gain;
}

/* Moves the site of that side which gains most, and returns the gain. */
static int move_best(const struct topology *topology, unsigned count, bool *left, bool side)
{
    unsigned best = 0;
    int best_gain = INT_MIN;

    for (unsigned site = 0; site < count; site++) {
        int gain = left[site] == side ? gain_of(topology, count, left, site) : INT_MIN;
        if (gain > best_gain) {
            best = site;
            best_gain = gain;
        }
    }
    left[best] = !side;
    return best_gain;
}

/* Grows one half from nothing, greedily, and then swaps sites while that helps. */
static unsigned estimate_bisection(const struct topology *topology, unsigned count)
{
    bool *left = xcalloc(count, sizeof *left);
    int cut = 0, gain;

    for (unsigned moved = 0; moved < count / 2; moved++)
        cut -= move_best(topology, count, left, false);
    do {
        gain = move_best(topology, count, left, true);
        gain += move_best(topology, count, left, false);
        cut -= MAX(gain, 0);
    } while (gain > 0);
    free(left);
    return (unsigned)cut;
}

struct measures measures_take(const struct topology *topology, unsigned site_count)
{
    struct measures measures = {.connected = true,
                                .bisection_is_exact = site_count <= MEASURES_EXACT_MAX};
    int *first_hop = xcalloc(site_count + 1, sizeof *first_hop);

    for (unsigned a = 0; a < site_count; a++) {
        unsigned degree = 0, farthest = topology_find_paths(topology, a, site_count, first_hop);
        for (unsigned b = 0; b < site_count; b++) {
            degree += are_linked(topology, a, b);
            measures.connected &= a == b || first_hop[b] != TOPOLOGY_NO_PATH;
        }
        measures.links += degree;
        measures.degree = MAX(measures.degree, degree);
        measures.diameter = MAX(measures.diameter, farthest);
    }
    free(first_hop);
    measures.links /= 2;
    measures.bisection = measures.bisection_is_exact ? bisect_exactly(topology, site_count)
                                                     : estimate_bisection(topology, site_count);
    return measures;
}
