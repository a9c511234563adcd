/* keeps-talking FOLDER: the ranks reduce, and rank 0 prints the round's number, twenty times a
 * second until FOLDER/stop exists. FOLDER/rounds gets a line for each round too, which shows that
 * messages flow when no output does. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, stop = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    FILE *rounds = argc == 2 && chdir(argv[1]) == 0 ? fopen("rounds", "a") : nullptr;
    if (!rounds)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    for (int round = 1; !stop; round++) {
        int seen = access("stop", F_OK) == 0;
        MPI_Allreduce(&seen, &stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        if (rank == 0) {
            printf("%d\n", round);
            fprintf(rounds, "%d\n", round);
            fflush(nullptr);
        }
        usleep(50000);
    }
    fclose(rounds);
    return MPI_Finalize();
}
