#include "gram/manager/nodes/site_mpis.h"

#include "common/util/memory.h"

#include <string.h>

static bool are_equal(const struct subjob_mpi *a, const struct subjob_mpi *b)
{
    return a->subjob == b->subjob && a->routable == b->routable
           && strcmp(a->name ? a->name : "", b->name ? b->name : "") == 0;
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
