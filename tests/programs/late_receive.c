/* Every rank sends to the last one and goes straight to MPI_Finalize; the last one receives late.
 */
#include "cases.h"

int main(int argc, char **argv)
{
    enum { COUNT = 200, LENGTH = 4 * KIB };
    unsigned char *bytes;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    bytes = patterned(LENGTH, rank);
    if (rank < size - 1) {
        for (int i = 0; i < COUNT; i++)
            MPI_Send(bytes, LENGTH, MPI_BYTE, size - 1, 0, WORLD);
    } else {
        usleep(200000);
        for (int i = 0; i < COUNT * (size - 1); i++) {
            MPI_Recv(bytes, LENGTH, MPI_BYTE, i / COUNT, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(has_pattern(bytes, LENGTH, i / COUNT));
        }
        puts("all received");
    }
    free(bytes);
    return MPI_Finalize();
}
