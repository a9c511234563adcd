/* runs-command before|during|after COMMAND: rank 0 runs the shell command at that time, as seen
 * from MPI. Each rank prints "outer RANK of SIZE", and the status says whether the command failed.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int failed;

static void run_if(const char *now, char **argv)
{
    const char *rank = getenv("PMI_RANK");

    if (strcmp(argv[1], now) == 0 && rank && strcmp(rank, "0") == 0)
        failed = system(argv[2]) != 0; // NOLINT(bugprone-command-processor): as users' programs do
}

int main(int argc, char **argv)
{
    int rank, size;

    run_if("before", argv);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    run_if("during", argv);
    MPI_Allreduce(&(int){1}, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    run_if("after", argv);
    printf("outer %d of %d\n", rank, size);
    return failed;
}
