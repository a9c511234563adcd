/* broadcasts COUNT PAUSE-MS: rank 0 broadcasts 1 MiB of one value that often, with a pause after
 * the first. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static char bytes[1 << 20];
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 0; argc == 3 && turn < atoi(argv[1]); turn++) {
        memset(bytes, rank == 0 ? turn : -1, sizeof bytes);
        MPI_Bcast(bytes, sizeof bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
        if (bytes[0] != (char)turn || memcmp(bytes, bytes + 1, sizeof bytes - 1) != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
        MPI_Barrier(MPI_COMM_WORLD);
        if (turn == 0)
            usleep(1000 * atoi(argv[2]));
    }
    return MPI_Finalize();
}
