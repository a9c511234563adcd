/* Every rank sends to the last one and goes straight to MPI_Finalize, leaving a long send behind.
 * The last one receives late. */
#include "cases.h"

enum { COUNT = 200, SHORT = 4 * KIB, LONG = 2 * MIB };

static void send_and_leave(const unsigned char *bytes)
{
    MPI_Request request;

    for (int i = 0; i < COUNT; i++)
        MPI_Send(bytes, SHORT, MPI_BYTE, size - 1, 0, WORLD);
    MPI_Isend(bytes, LONG, MPI_BYTE, size - 1, 0, WORLD, &request);
    MPI_Request_free(&request);
}

static void receive_late(unsigned char *bytes)
{
    usleep(200000);
    for (int from = 0; from < size - 1; from++) {
        for (int i = 0; i <= COUNT; i++) {
            MPI_Recv(bytes, LONG, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(has_pattern(bytes, i < COUNT ? SHORT : LONG, from));
        }
    }
    puts("all received");
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    unsigned char *bytes = patterned(LONG, rank);
    if (rank < size - 1)
        send_and_leave(bytes);
    else
        receive_late(bytes);
    MPI_Finalize();
    free(bytes);
    return 0;
}
