/* Each rank prints its first argument, its rank, its world's size and its MPI_APPNUM. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size, *appnum, is_set;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &is_set);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%s: rank %d of %d, app %d\n", argc > 1 ? argv[1] : "", rank, size,
           is_set ? *appnum : -1);
    MPI_Finalize();
    return 0;
}
