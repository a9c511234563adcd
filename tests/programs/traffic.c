/* Rank 0 sends rank N as many messages as the argument says, each of 1000 N bytes; the data of
 * every other one is strided. */
#include "cases.h"

int main(int argc, char **argv)
{
    MPI_Datatype strided;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Type_vector(1000, 1, 2, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    char *bytes = zeroed(2000 * size);
    for (int i = 0; i < atoi(argv[1]); i++) {
        for (int to = 1; rank == 0 && to < size; to++)
            MPI_Send(bytes, i % 2 ? to : 1000 * to, i % 2 ? strided : MPI_BYTE, to, 0, WORLD);
        if (rank > 0)
            MPI_Recv(bytes, 1000 * rank, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&strided);
    free(bytes);
    return MPI_Finalize();
}
