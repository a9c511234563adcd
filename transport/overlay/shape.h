/* Which sites of a job link directly. Every shape takes any number of sites, and all but "bus",
 * which has no links, are connected. */
#ifndef TRANSPORT_OVERLAY_SHAPE_H
#define TRANSPORT_OVERLAY_SHAPE_H

#include "common/util/error.h"

/* One TCP stream is held to its window per round trip; eight fill a fast WAN. */
enum { SHAPE_STREAMS = 8, SHAPE_STREAMS_MAX = 4 * SHAPE_STREAMS };

/* "auto" is the full mesh up to this many sites, and "pm2i" beyond. */
enum { SHAPE_MESH_MAX = 16 };

struct shape;

/* `name` may be "auto", or nullptr for that. Returns nullptr with `err` listing the shapes. */
const struct shape *shape_find(const char *name, unsigned site_count, struct error *err);

const char *shape_name(const struct shape *shape);

/* The most streams that two of `count` sites open to each other; 0 if they do not link. */
unsigned shape_streams(const struct shape *shape, unsigned a, unsigned b, unsigned count);

#endif
