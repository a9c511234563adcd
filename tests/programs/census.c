/* For any MPI. Rank 0 prints "SIZE ranks on NODES nodes, sum ok, APPNUMS" once every rank has
 * exchanged short and long messages with every other.
 *
 *   census abort    the last rank calls MPI_Abort with 7
 *   census leave    the last rank exits without MPI_Finalize
 *   census pause    rank 0 prints "paused PID", and all wait for ever */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONG_COUNT = 50000, RANKS_MAX = 64 };

static int count_wrong(int rank, int size, int count)
{
    static int out[LONG_COUNT], in[LONG_COUNT];
    int wrong = 0;

    for (int step = 1; step < size; step++) {
        int to = (rank + step) % size, from = (rank + size - step) % size;
        for (int i = 0; i < count; i++)
            out[i] = 0x47524944 + (i == 0 ? rank : 0);
        MPI_Sendrecv(out, count, MPI_INT, to, 0, in, count, MPI_INT, from, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++)
            if (in[i] != 0x47524944 + (i == 0 ? from : 0))
                wrong++;
    }
    return wrong;
}

static int leads_node(void)
{
    MPI_Comm node;
    int rank;

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank);
    MPI_Comm_free(&node);
    return rank == 0;
}

static void misbehave(const char *how, int rank, int size)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(how, "abort") == 0 && rank == size - 1)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(how, "leave") == 0 && rank == size - 1)
        exit(0);
    if (strcmp(how, "pause") == 0 && rank == 0) {
        printf("paused %d\n", (int)getpid());
        fflush(stdout);
    }
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    int rank, size, found, *appnum, appnums[RANKS_MAX], total[2];

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > RANKS_MAX)
        MPI_Abort(MPI_COMM_WORLD, 2);
    if (argc > 1)
        misbehave(argv[1], rank, size);
    int mine[] = {leads_node(), count_wrong(rank, size, 1)};
    mine[1] += count_wrong(rank, size, LONG_COUNT);
    MPI_Allreduce(mine, total, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
    MPI_Gather(found ? appnum : &(int){-1}, 1, MPI_INT, appnums, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%d ranks on %d nodes, sum %s, ", size, total[0], total[1] ? "wrong" : "ok");
        for (int i = 0; i < size; i++)
            printf("%d", appnums[i]);
        putchar('\n');
    }
    return MPI_Finalize();
}
