/* MPICHX_TOPOLOGY_DEPTHS and MPICHX_TOPOLOGY_COLORS, worked out when a program first reads them. */
#include "transport/mpichx/mpichx.h"
#include "transport/mpichx/sites.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/heap.h"

#include <pthread.h>

#define uthash_fatal(message) heap_exhausted()
#include <uthash.h>

enum { LEVELS = MPICHX_VMPI_LEVEL + 1 };

PROCESS_EXPORT int MPICHX_TOPOLOGY_DEPTHS = KEYVAL_DEPTHS;
PROCESS_EXPORT int MPICHX_TOPOLOGY_COLORS = KEYVAL_COLORS;

struct attributes {
    MPI_Comm comm;
    int *depths, **colors;
    int (*rows)[LEVELS]; /* what `colors` points into */
    UT_hash_handle hh;
};

/* Never held during a call of MPI, which may hold a lock of its own when it calls forget(). */
static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;
static struct attributes *known;

struct palette {
    int count;
    int numbers[RANK_SITES_MAX]; /* one more than the colour, or 0 while there is none */
};

static int color_of(struct palette *palette, int place)
{
    if (!palette->numbers[place])
        palette->numbers[place] = ++palette->count;
    return palette->numbers[place] - 1;
}

static struct attributes *attributes_create(MPI_Comm comm, const int *site_of, int size)
{
    const struct rank_layout *layout = process_layout();
    struct attributes *attributes = heap_zeroed(1, sizeof *attributes);
    struct palette lans = {}, sites = {};

    attributes->comm = comm;
    attributes->depths = heap_zeroed(size, sizeof *attributes->depths);
    attributes->colors = heap_zeroed(size, sizeof *attributes->colors);
    attributes->rows = heap_zeroed(size, sizeof *attributes->rows);
    for (int rank = 0; rank < size; rank++) {
        int *row = attributes->colors[rank] = attributes->rows[rank];
        attributes->depths[rank] = layout && layout->route_tcp ? LEVELS - 1 : LEVELS;
        row[MPICHX_LAN_LEVEL] = color_of(&lans, layout ? layout->lan_of[site_of[rank]] : 0);
        row[MPICHX_HOST_LEVEL] = row[MPICHX_VMPI_LEVEL] = color_of(&sites, site_of[rank]);
    }
    return attributes;
}

static void attributes_destroy(struct attributes *attributes)
{
    free(attributes->depths);
    free(attributes->colors);
    free(attributes->rows);
    free(attributes);
}

static int forget(MPI_Comm comm, int keyval, void *value, void *extra)
{
    struct attributes *attributes = value;

    (void)comm, (void)keyval, (void)extra;
    pthread_mutex_lock(&known_lock);
    HASH_DEL(known, attributes);
    pthread_mutex_unlock(&known_lock);
    attributes_destroy(attributes);
    return MPI_SUCCESS;
}

/* The keyval lasts as long as its one attribute. A keyval that was kept for reuse would go stale
 * when a program closes its last session and opens another. */
static void forget_when_freed(struct attributes *attributes)
{
    int keyval;

    if (LIBRARY_CALL(Comm_create_keyval)(MPI_COMM_NULL_COPY_FN, forget, &keyval, nullptr)
            != MPI_SUCCESS
        || LIBRARY_CALL(Comm_set_attr)(attributes->comm, keyval, attributes) != MPI_SUCCESS)
        process_fail("MPI has no room for the topology attributes; free some communicators");
    LIBRARY_CALL(Comm_free_keyval)(&keyval);
}

/* The entry for `comm`. If it has none, `fresh` becomes it, unless that is nullptr. */
static struct attributes *find_or_add(MPI_Comm comm, struct attributes *fresh)
{
    struct attributes *found;

    pthread_mutex_lock(&known_lock);
    HASH_FIND_INT(known, &comm, found);
    if (!found && fresh)
        HASH_ADD_INT(known, comm, fresh);
    pthread_mutex_unlock(&known_lock);
    return found ? found : fresh;
}

static const struct attributes *attributes_of(MPI_Comm comm)
{
    struct attributes *attributes = find_or_add(comm, nullptr);
    int size, *site_of;

    if (attributes || !(site_of = sites_of_ranks(comm, &size)))
        return attributes;
    struct attributes *fresh = attributes_create(comm, site_of, size);
    free(site_of);
    attributes = find_or_add(comm, fresh);
    if (attributes == fresh)
        forget_when_freed(fresh);
    else
        attributes_destroy(fresh); /* another thread was first */
    return attributes;
}

static int get(int (*real)(any_handle, int, void *, int *), any_handle comm, int keyval,
               void *value, int *found)
{
    void *unused;

    if (keyval != KEYVAL_DEPTHS && keyval != KEYVAL_COLORS)
        return real(comm, keyval, value, found);
    /* Asking for one of MPI's own attributes has it check the arguments. */
    int result = real(comm, MPI_TAG_UB, value ? &unused : nullptr, found);
    if (result != MPI_SUCCESS || !value)
        return result;
    const struct attributes *attributes = attributes_of((MPI_Comm)comm);
    *found = attributes != nullptr;
    if (attributes && keyval == KEYVAL_DEPTHS)
        *(int **)value = attributes->depths;
    else if (attributes)
        *(int ***)value = attributes->colors;
    return MPI_SUCCESS;
}

ENTRY(Comm_get_attr, (any_handle comm, int keyval, void *value, int *found),
      (comm, keyval, value, found))
{
    return get(ENTRY_REAL(Comm_get_attr), comm, keyval, value, found);
}

ENTRY(Attr_get, (any_handle comm, int keyval, void *value, int *found),
      (comm, keyval, value, found))
{
    return get(ENTRY_REAL(Attr_get), comm, keyval, value, found);
}
