#include "transport/overlay/shape.h"

#include "common/util/memory.h"

#include <strings.h>
#include <sys/param.h>

struct shape {
    const char *name;
    /* Asked only for a < b. */
    bool (*links)(unsigned a, unsigned b, unsigned count);
    bool is_fat;
};

static bool is_power_of_two(unsigned number)
{
    return number && !(number & (number - 1));
}

static bool full(unsigned, unsigned, unsigned)
{
    return true;
}

static bool star(unsigned a, unsigned, unsigned)
{
    return a == 0;
}

static bool line(unsigned a, unsigned b, unsigned)
{
    return b == a + 1;
}

static bool ring(unsigned a, unsigned b, unsigned count)
{
    return b == a + 1 || b - a == count - 1;
}

/* Binary, numbered level by level. */
static bool tree(unsigned a, unsigned b, unsigned)
{
    return a == (b - 1) / 2;
}

/* The grid is as square as the count's divisors allow, so a prime number of sites make a ring. */
static bool torus(unsigned a, unsigned b, unsigned count)
{
    unsigned rows = 1;

    for (unsigned divisor = 2; divisor * divisor <= count; divisor++)
        rows = count % divisor ? rows : divisor;
    unsigned columns = count / rows;
    if (a / columns == b / columns)
        return ring(a % columns, b % columns, columns);
    return a % columns == b % columns && ring(a / columns, b / columns, rows);
}

static bool cube(unsigned a, unsigned b, unsigned)
{
    return is_power_of_two(a ^ b);
}

/* Plus or minus 2^i, around the ring. */
static bool pm2i(unsigned a, unsigned b, unsigned count)
{
    return is_power_of_two(b - a) || is_power_of_two(count - (b - a));
}

/* A perfect shuffle doubles a site's number, modulo an odd number; an exchange flips its last
 * bit. */
static bool shuffle(unsigned a, unsigned b, unsigned count)
{
    unsigned odd = (count - 1) | 1;

    return (a ^ b) == 1 || (b < odd && (2 * a % odd == b || 2 * b % odd == a));
}

/* A ring in which each even site also has a chord to an odd one, about the square root of the count
 * further on, which makes the diameter least. */
static bool chordal_ring(unsigned a, unsigned b, unsigned count)
{
    unsigned chord = 3, even_count = count - count % 2;

    while (chord * chord < count)
        chord += 2;
    if (ring(a, b, count))
        return true;
    if (b >= even_count)
        return false;
    return a % 2 == 0 ? (a + chord) % even_count == b : b % 2 == 0 && (b + chord) % even_count == a;
}

/* The stages of an omega network, folded onto one set of sites: i links to 2i and 2i + 1. */
static bool omega(unsigned a, unsigned b, unsigned count)
{
    return 2 * a % count == b || (2 * a + 1) % count == b || 2 * b % count == a
           || (2 * b + 1) % count == a;
}

/* The sites share the submit host. */
static bool bus(unsigned, unsigned, unsigned)
{
    return false;
}

static const struct shape shapes[] = {
    {"full", full, false},
    {"star", star, false},
    {"line", line, false},
    {"ring", ring, false},
    {"tree", tree, false},
    {"fat-tree", tree, true},
    {"torus", torus, false},
    {"cube", cube, false},
    {"pm2i", pm2i, false},
    {"shuffle", shuffle, false},
    {"chordal-ring", chordal_ring, false},
    {"omega", omega, false},
    {"bus", bus, false},
};

const struct shape *shape_find(const char *name, unsigned site_count, struct error *err)
{
    if (!name || strcasecmp(name, "auto") == 0)
        name = site_count <= SHAPE_MESH_MAX ? "full" : "pm2i";
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (strcasecmp(shapes[i].name, name) == 0)
            return &shapes[i];
    error_format(err, "\"%.40s\" is not a shape; choose auto", name);
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        error_format(err, "%s, %s", err->text, shapes[i].name);
    return nullptr;
}

const char *shape_name(const struct shape *shape)
{
    return shape->name;
}

unsigned shape_streams(const struct shape *shape, unsigned a, unsigned b, unsigned count)
{
    unsigned streams = SHAPE_STREAMS;

    if (a == b || !shape->links(MIN(a, b), MAX(a, b), count))
        return 0;
    /* A fat tree has twice as many streams for each level below the link. */
    for (unsigned below = 2 * MAX(a, b) + 1; shape->is_fat && below < count; below = 2 * below + 1)
        streams *= 2;
    return MIN(streams, SHAPE_STREAMS_MAX);
}
