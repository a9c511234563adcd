/* One half of a coupled model: coupled DECK. Every rank adds the deck's number to a sum over both
 * programs, and writes results/rank-N with what it was given. */
#include <err.h>
#include <errno.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "unset";
}

int main(int argc, char **argv)
{
    char line[32], path[32];
    int rank, sum, found, *program;
    FILE *file = argc == 2 ? fopen(argv[1], "r") : nullptr;

    if (!file || !fgets(line, sizeof line, file) || fclose(file) != 0)
        err(1, "cannot read the deck");
    int number = (int)strtol(line, nullptr, 10);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
    MPI_Allreduce(&number, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    snprintf(path, sizeof path, "results/rank-%d", rank);
    if ((mkdir("results", 0777) < 0 && errno != EEXIST) || !(file = fopen(path, "w")))
        err(1, "cannot write %s", path);
    fprintf(file, "%s %d: sum %d, threads %s, modules %s, partition %s\n",
            program_invocation_short_name, *program, sum, variable("OMP_NUM_THREADS"),
            variable("LOADEDMODULES"), variable("SLURM_JOB_PARTITION"));
    MPI_Finalize();
    return fclose(file) != 0;
}
