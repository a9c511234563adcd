/* Each rank sends every other a message made of the text in $MESSAGE, and checks those that it
 * gets. Then it prints its rank, site and host, and the text in $OUTPUT. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 100000 };

static void compose(char *message, const char *text, int from, int to)
{
    size_t length = strlen(text);

    for (size_t i = 0; i < MESSAGE_SIZE; i++)
        message[i] = text[i % length];
    message[0] = (char)from;
    message[1] = (char)to;
}

int main(int argc, char **argv)
{
    static char sent[MESSAGE_SIZE], received[MESSAGE_SIZE], expected[MESSAGE_SIZE];
    const char *text = getenv("MESSAGE"), *output = getenv("OUTPUT");
    const char *site = getenv("GRIDRUN_SITE");
    char host[256] = "";
    int rank, size;

    if (!text || !*text || !output || !site || gethostname(host, sizeof host - 1) < 0)
        return 99;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 1; step < size; step++) {
        int to = (rank + step) % size, from = (rank + size - step) % size;

        compose(sent, text, rank, to);
        compose(expected, text, from, rank);
        MPI_Sendrecv(sent, MESSAGE_SIZE, MPI_CHAR, to, 0, received, MESSAGE_SIZE, MPI_CHAR, from, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (memcmp(received, expected, MESSAGE_SIZE) != 0)
            MPI_Abort(MPI_COMM_WORLD, 98);
    }
    printf("%d/%d %s %s %s\n", rank, size, site, host, output);
    MPI_Finalize();
    return 0;
}
