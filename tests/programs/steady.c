/* A job that checks itself, and lasts as long as its stdin. For each line of that, every rank sends
 * every other a message whose size and bytes follow from the line's number, checks what it gets,
 * and prints "RANK LINE". A wrong message aborts the job with code 99. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_MAX_SIZE = 4096, MESSAGE_MAX = 300000, WRONG = 99 };

/* Returns the size. Most are small, and one in sixteen takes many frames. */
static int fill(unsigned char *message, uint32_t round, int from, int to)
{
    uint32_t state = (round * 1009 + (uint32_t)from * 31 + (uint32_t)to + 1) * 2654435761U;
    int size = (int)((state >> 4) % (state >> 28 ? 2000 : MESSAGE_MAX));

    for (int i = 0; i < size; i++) {
        state = state * 1664525 + 1013904223;
        message[i] = (unsigned char)(state >> 24);
    }
    return size;
}

/* Any tag is accepted, so a message that came twice or out of turn is seen. */
static void exchange(uint32_t round, int rank, int to, int from)
{
    static unsigned char sent[MESSAGE_MAX], got[MESSAGE_MAX], expected[MESSAGE_MAX];
    int size, expected_size = fill(expected, round, from, rank), tag = (int)(round % 30000);
    MPI_Status status;

    MPI_Sendrecv(sent, fill(sent, round, rank, to), MPI_BYTE, to, tag, got, MESSAGE_MAX, MPI_BYTE,
                 from, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &size);
    if (status.MPI_TAG == tag && size == expected_size && memcmp(got, expected, (size_t)size) == 0)
        return;
    fprintf(stderr, "rank %d got a wrong message from %d in round %u\n", rank, from, round);
    MPI_Abort(MPI_COMM_WORLD, WRONG);
}

int main(int argc, char **argv)
{
    char line[LINE_MAX_SIZE] = "";
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (uint32_t round = 0;; round++) {
        if (rank == 0 && !fgets(line, sizeof line, stdin))
            line[0] = '\0';
        MPI_Bcast(line, sizeof line, MPI_CHAR, 0, MPI_COMM_WORLD);
        if (!line[0])
            break;
        for (int step = 1; step < size; step++)
            exchange(round, rank, (rank + step) % size, (rank + size - step) % size);
        printf("%d %s", rank, line);
        fflush(stdout);
    }
    MPI_Finalize();
    return 0;
}
