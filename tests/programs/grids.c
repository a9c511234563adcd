/* Makes grids and splits by site, without mpichx.h. For each, rank 0 prints "NAME: RANK...": the
 * new rank of each of the six ranks, or "-". */
#include <mpi.h>
#include <stdio.h>

enum { RANKS = 6 };

static int world_rank;

static void show_ranks(const char *name, int rank)
{
    int ranks[RANKS];

    MPI_Gather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (world_rank != 0)
        return;
    printf("%s:", name);
    for (int i = 0; i < RANKS; i++)
        ranks[i] == MPI_UNDEFINED ? printf(" -") : printf(" %d", ranks[i]);
    printf("\n");
}

static void show(const char *name, MPI_Comm comm)
{
    int rank = MPI_UNDEFINED;

    if (comm != MPI_COMM_NULL) {
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_free(&comm);
    }
    show_ranks(name, rank);
}

/* The grid is a torus along its rows, passes messages along them, and has its parent's handler. */
static void check_grid(MPI_Comm grid, int columns)
{
    int rank, from, to, got;
    MPI_Errhandler handler;

    MPI_Comm_rank(grid, &rank);
    MPI_Cart_shift(grid, 1, 1, &from, &to);
    MPI_Sendrecv(&rank, 1, MPI_INT, to, 0, &got, 1, MPI_INT, from, 0, grid, MPI_STATUS_IGNORE);
    MPI_Comm_get_errhandler(grid, &handler);
    if (got != rank - rank % columns + (rank + columns - 1) % columns
        || handler != MPI_ERRORS_RETURN)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

static void show_grid(const char *name, int rows, int columns, int reorder)
{
    MPI_Comm grid;

    if (MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){rows, columns}, (int[]){0, 1}, reorder, &grid)
        != MPI_SUCCESS) {
        if (world_rank == 0)
            printf("%s: refused\n", name);
        return;
    }
    if (grid != MPI_COMM_NULL)
        check_grid(grid, columns);
    show(name, grid);
}

static void show_split(const char *name, int type)
{
    MPI_Info info;
    MPI_Comm part;

    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_hw_resource_type", "site");
    if (MPI_Comm_split_type(MPI_COMM_WORLD, type, -world_rank, info, &part) != MPI_SUCCESS)
        MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Info_free(&info);
    show(name, part);
}

int main(void)
{
    int rank;

    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    show_grid("kept", 3, 2, 0);
    show_grid("placed", 3, 2, 1);
    MPI_Cart_map(MPI_COMM_WORLD, 2, (int[]){3, 2}, (int[]){0, 1}, &rank);
    show_ranks("mapped", rank);
    show_grid("small", 2, 2, 1);
    show_grid("large", 4, 2, 1);
    show_split("sites", MPI_COMM_TYPE_HW_GUIDED);
    show_split("some", world_rank == 1 ? MPI_UNDEFINED : MPI_COMM_TYPE_HW_GUIDED);
    MPI_Finalize();
    return 0;
}
