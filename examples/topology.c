/* Shows each rank's LAN and site, then adds up the ranks in two stages, so that only one number
 * from each site crosses the WAN.
 *
 *   mpicc.mpich -o topology topology.c $(pkg-config --cflags --libs mpichx)
 *   gridrun --local=2 -n 4 ./topology
 */
#include <mpichx.h>
#include <stdio.h>

static void show_colors(int size)
{
    int *depths, **colors, found;

    MPI_Comm_get_attr(MPI_COMM_WORLD, MPICHX_TOPOLOGY_DEPTHS, &depths, &found);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPICHX_TOPOLOGY_COLORS, &colors, &found);
    for (int rank = 0; rank < size; rank++)
        printf("rank %d: LAN %d, site %d, %s within the site\n", rank,
               colors[rank][MPICHX_LAN_LEVEL], colors[rank][MPICHX_HOST_LEVEL],
               depths[rank] > MPICHX_VMPI_LEVEL ? "vendor MPI" : "TCP");
}

int main(int argc, char **argv)
{
    MPI_Comm site, leaders;
    int rank, size, site_rank, site_sum, sum = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0)
        show_colors(size);

    MPI_Comm_split_type(MPI_COMM_WORLD, MPICHX_COMM_TYPE_SITE, rank, MPI_INFO_NULL, &site);
    MPI_Comm_rank(site, &site_rank);
    MPI_Comm_split(MPI_COMM_WORLD, site_rank == 0 ? 0 : MPI_UNDEFINED, rank, &leaders);

    MPI_Reduce(&rank, &site_sum, 1, MPI_INT, MPI_SUM, 0, site);
    if (leaders != MPI_COMM_NULL) {
        MPI_Reduce(&site_sum, &sum, 1, MPI_INT, MPI_SUM, 0, leaders);
        MPI_Comm_free(&leaders);
    }
    if (rank == 0)
        printf("the ranks add up to %d\n", sum);

    MPI_Comm_free(&site);
    MPI_Finalize();
    return 0;
}
