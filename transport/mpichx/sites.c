#include "transport/mpichx/sites.h"

#include "transport/rank/front/mpi_library.h"
#include "transport/rank/heap.h"
#include "transport/rank/rank_process.h"

/* A program that uses only sessions has no MPI_COMM_WORLD. One more session beside its own is
 * opened and closed without communication. */
static MPI_Group open_world(MPI_Session *session)
{
    MPI_Group world;
    int initialized, finalized;

    LIBRARY_CALL(Initialized)(&initialized);
    LIBRARY_CALL(Finalized)(&finalized);
    if (initialized && !finalized) {
        LIBRARY_CALL(Comm_group)(MPI_COMM_WORLD, &world);
    } else {
        LIBRARY_CALL(Session_init)(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
        LIBRARY_CALL(Group_from_session_pset)(*session, "mpi://WORLD", &world);
    }
    return world;
}

static void look_up(MPI_Group group, int size, const struct rank_layout *layout, int *sites)
{
    MPI_Session session = MPI_SESSION_NULL;
    MPI_Group world = open_world(&session);
    int *ranks = heap_zeroed(size, sizeof *ranks);

    for (int rank = 0; rank < size; rank++)
        ranks[rank] = rank;
    LIBRARY_CALL(Group_translate_ranks)(group, size, ranks, world, sites);
    for (int rank = 0; rank < size; rank++)
        sites[rank] = (int)layout->site_of[sites[rank]];
    free(ranks);
    LIBRARY_CALL(Group_free)(&world);
    if (session != MPI_SESSION_NULL)
        LIBRARY_CALL(Session_finalize)(&session);
}

int *sites_of_group(MPI_Group group, int *size)
{
    LIBRARY_CALL(Group_size)(group, size);
    int *sites = heap_zeroed(*size, sizeof *sites);
    look_up(group, *size, process_layout(), sites);
    return sites;
}

int *sites_of_ranks(MPI_Comm comm, int *size)
{
    const struct rank_layout *layout = process_layout();
    MPI_Group group;
    int is_inter, processes;

    if (comm == MPI_COMM_NULL || LIBRARY_CALL(Comm_test_inter)(comm, &is_inter) != MPI_SUCCESS
        || is_inter)
        return nullptr;
    LIBRARY_CALL(Comm_size)(comm, size);
    LIBRARY_CALL(Comm_group)(comm, &group);
    LIBRARY_CALL(Group_size)(group, &processes);
    /* MPICH's thread communicators have more ranks than their groups have processes. */
    int *sites = processes == *size ? heap_zeroed(*size, sizeof *sites) : nullptr;
    if (sites && layout && layout->site_count > 1)
        look_up(group, *size, layout, sites);
    LIBRARY_CALL(Group_free)(&group);
    return sites;
}
