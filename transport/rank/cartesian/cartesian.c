/* MPI_Cart_create and MPI_Cart_map, which may renumber ranks to keep neighbours at one site. */
#include "transport/mpichx/sites.h"
#include "transport/rank/cartesian/grid_placement.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/heap.h"
#include "transport/rank/ucx/mpi_context.h"

/* Sets this rank's number in the grid, or MPI_UNDEFINED. Returns false, in all ranks alike, to
 * leave the call to MPICH: if the given order is as good, or the arguments are invalid. */
static bool find_better_rank(any_handle comm, int ndims, const int *dims, const int *periods,
                             int *new_rank)
{
    const struct rank_layout *layout = process_layout();
    struct grid grid;
    int size, rank, *site_of;

    if (!layout || layout->site_count == 1 || mpi_context.some_are_unseen
        || !(site_of = sites_of_ranks((MPI_Comm)comm, &size)))
        return false;
    int *cell_of = grid_describe(&grid, ndims, dims, periods, size)
                       ? placement_find(&grid, site_of, size)
                       : nullptr;
    bool found = cell_of != nullptr;
    if (found) {
        LIBRARY_CALL(Comm_rank)((MPI_Comm)comm, &rank);
        *new_rank = cell_of[rank] == PLACEMENT_LEFT_OUT ? MPI_UNDEFINED : cell_of[rank];
    }
    free(cell_of);
    free(site_of);
    return found;
}

ENTRY(Cart_create,
      (any_handle comm, int ndims, const int *dims, const int *periods, int reorder, void *cart),
      (comm, ndims, dims, periods, reorder, cart))
{
    MPI_Comm ordered;
    int rank;

    if (!reorder || !cart || !find_better_rank(comm, ndims, dims, periods, &rank))
        return ENTRY_REAL(Cart_create)(comm, ndims, dims, periods, reorder, cart);
    *(MPI_Comm *)cart = MPI_COMM_NULL;
    int result = LIBRARY_CALL(Comm_split)((MPI_Comm)comm, rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0,
                                          rank, &ordered);
    if (result != MPI_SUCCESS || ordered == MPI_COMM_NULL)
        return result;
    result = ENTRY_REAL(Cart_create)(ordered, ndims, dims, periods, false, cart);
    LIBRARY_CALL(Comm_free)(&ordered);
    return result;
}

ENTRY(Cart_map, (any_handle comm, int ndims, const int *dims, const int *periods, int *rank),
      (comm, ndims, dims, periods, rank))
{
    if (rank && find_better_rank(comm, ndims, dims, periods, rank))
        return MPI_SUCCESS;
    return ENTRY_REAL(Cart_map)(comm, ndims, dims, periods, rank);
}
