/* The textbook measures of the graph that a job's sites and their links make. */
#ifndef TRANSPORT_OVERLAY_MEASURES_H
#define TRANSPORT_OVERLAY_MEASURES_H

#include "transport/overlay/topology.h"

enum { MEASURES_EXACT_MAX = 20 };

struct measures {
    unsigned links, degree;
    bool connected;
    unsigned diameter; /* if connected */
    /* The fewest links whose loss splits the sites in half. For more than MEASURES_EXACT_MAX sites
     * it is that of the best split that was found. */
    unsigned bisection;
    bool bisection_is_exact;
};

/* Measure the graph of the first `site_count` members. The topology must have exactly one more, the
 * coordinator. */
struct measures measures_take(const struct topology *topology, unsigned site_count);

#endif
