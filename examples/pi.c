/* Works out pi as the area under 4 / (1 + x^2) between 0 and 1, each rank taking some strips.
 * It is an ordinary MPI program, which needs nothing of gridrun's to build:
 *
 *   mpicc.mpich -o pi pi.c
 *   gridrun --local=2 -n 4 ./pi
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { STRIPS = 10000000, NAME_SIZE = 64 };

static double area_of_strips(int first, int step)
{
    double sum = 0;

    for (int strip = first; strip < STRIPS; strip += step) {
        double x = (strip + 0.5) / STRIPS;
        sum += 4 / (1 + x * x);
    }
    return sum / STRIPS;
}

/* Rank 0 does the printing, so that the lines come in order. */
static void show_sites(int rank, int size)
{
    const char *name = getenv("GRIDRUN_SITE");
    char site[NAME_SIZE] = "";

    snprintf(site, sizeof site, "%s", name ? name : "(none)");
    if (rank != 0) {
        MPI_Send(site, NAME_SIZE, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        return;
    }
    for (int from = 0; from < size; from++) {
        if (from != 0)
            MPI_Recv(site, NAME_SIZE, MPI_CHAR, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("rank %d of %d is at site %s\n", from, size, site);
    }
}

int main(int argc, char **argv)
{
    int rank, size;
    double part, pi;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    show_sites(rank, size);
    part = area_of_strips(rank, size);
    MPI_Reduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("pi is about %.10f\n", pi);

    MPI_Finalize();
    return 0;
}
