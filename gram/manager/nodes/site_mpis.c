#include "gram/manager/nodes/site_mpis.h"

#include "common/util/memory.h"

#include <string.h>

static bool same_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

static bool are_equal(const struct subjob_mpi *a, const struct subjob_mpi *b)
{
    return a->subjob == b->subjob && a->routable == b->routable && same_text(a->name, b->name);
}

void site_mpis_add(struct site_mpis *list, const struct subjob_mpi *mpi)
{
    for (size_t i = 0; i < list->count; i++)
        if (are_equal(&list->items[i], mpi))
            return;
    struct subjob_mpi *copy = ARRAY_APPEND(list->items, list->count);
    *copy = *mpi;
    copy->name = xstrdup(mpi->name);
}

void site_mpis_clear(struct site_mpis *list)
{
    for (size_t i = 0; i < list->count; i++)
        CLEAR(subjob_mpi, &list->items[i]);
    free(list->items);
    *list = (struct site_mpis){};
}

void site_carriers_add(struct site_carriers *list, const struct node_carrier *carrier)
{
    for (const struct node_carrier *old = list->items; old < list->items + list->count; old++)
        if (same_text(old->version, carrier->version) && same_text(old->machine, carrier->machine)
            && same_text(old->libc, carrier->libc) && !old->obstacle == !carrier->obstacle)
            return;
    *ARRAY_APPEND(list->items, list->count) =
        (struct node_carrier){xstrdup(carrier->version), xstrdup(carrier->machine),
                              xstrdup(carrier->libc), xstrdup(carrier->obstacle)};
}

void site_carriers_clear(struct site_carriers *list)
{
    for (size_t i = 0; i < list->count; i++)
        CLEAR(node_carrier, &list->items[i]);
    free(list->items);
    *list = (struct site_carriers){};
}
