/* Each rank prints its number and site, and the sum of all the ranks' numbers. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    const char *site = getenv("GRIDRUN_SITE");
    int rank, size, sum;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d at %s, sum %d\n", rank, size, site ? site : "no site", sum);
    MPI_Finalize();
    return 0;
}
