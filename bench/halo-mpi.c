/* halo-mpi REORDER PERIODIC FACE-BYTES STEPS LENGTH...
 * Each rank of a grid swaps a face with every neighbour, STEPS times, and checks who sent each.
 * Prints the slowest rank's milliseconds a step, leaving out the first step if there are more. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_LENGTH = 5, DIMS_MAX = 4 };

static int number(const char *text)
{
    return (int)strtol(text, nullptr, 10);
}

/* `faces` has room for the one that is sent, and then one from each neighbour. */
static void exchange(MPI_Comm grid, int ndims, unsigned char *faces, int bytes)
{
    MPI_Request requests[4 * DIMS_MAX];
    MPI_Status statuses[4 * DIMS_MAX];
    int from[2 * DIMS_MAX], to;

    for (int side = 0; side < 2 * ndims; side++) {
        MPI_Cart_shift(grid, side / 2, side % 2 ? 1 : -1, &from[side], &to);
        MPI_Irecv(faces + (size_t)(side + 1) * bytes, bytes, MPI_BYTE, from[side], side, grid,
                  &requests[2 * side]);
        MPI_Isend(faces, bytes, MPI_BYTE, to, side, grid, &requests[2 * side + 1]);
    }
    MPI_Waitall(4 * ndims, requests, statuses);
    for (int side = 0; side < 2 * ndims; side++) {
        if (from[side] != MPI_PROC_NULL
            && faces[(size_t)(side + 2) * bytes - 1] != (unsigned char)from[side])
            MPI_Abort(grid, 1);
    }
}

int main(int argc, char **argv)
{
    int ndims = argc - FIRST_LENGTH, dims[DIMS_MAX], periods[DIMS_MAX], rank;
    MPI_Comm grid;

    if (ndims < 1 || ndims > DIMS_MAX) {
        fprintf(stderr, "usage: halo-mpi REORDER PERIODIC FACE-BYTES STEPS LENGTH...\n");
        return 2;
    }
    int bytes = number(argv[3]), steps = number(argv[4]);
    for (int i = 0; i < ndims; i++) {
        dims[i] = number(argv[FIRST_LENGTH + i]);
        periods[i] = number(argv[2]);
    }
    MPI_Init(nullptr, nullptr);
    MPI_Cart_create(MPI_COMM_WORLD, ndims, dims, periods, number(argv[1]), &grid);
    MPI_Comm_rank(grid, &rank);
    unsigned char *faces = calloc(2 * ndims + 1, bytes);
    if (!faces)
        return 1;
    memset(faces, rank, bytes);

    if (steps > 1) {
        exchange(grid, ndims, faces, bytes);
        steps--;
    }
    MPI_Barrier(grid);
    double start = MPI_Wtime(), slowest;
    for (int step = 0; step < steps; step++)
        exchange(grid, ndims, faces, bytes);
    double each = (MPI_Wtime() - start) * 1000 / steps;
    MPI_Reduce(&each, &slowest, 1, MPI_DOUBLE, MPI_MAX, 0, grid);
    if (rank == 0)
        printf("%.3f\n", slowest);

    free(faces);
    MPI_Finalize();
    return 0;
}
