/* one-rank-ends RANK HOW [NUMBER]: that rank ends in the given way, while the others wait for it.
 *
 *   abort CODE       MPI_Abort
 *   signal NUMBER    dies of that signal
 *   quit STATUS      exits without MPI_Finalize
 *   early STATUS     exits before MPI_Init
 *   finish STATUS    exits after MPI_Finalize; the others print "finished" some time later
 *   never            every rank prints "waiting", and none ends
 *
 * A rank that takes the others down first prints "last words of RANK at SECONDS-SINCE-THE-EPOCH".
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void say_last_words(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    dprintf(STDOUT_FILENO, "last words of %s at %ld.%06ld\n", getenv("PMI_RANK"), (long)now.tv_sec,
            now.tv_nsec / 1000);
}

static int end_chosen_rank(const char *how, int number)
{
    if (strcmp(how, "never") != 0 && strcmp(how, "finish") != 0)
        say_last_words();
    if (strcmp(how, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, number);
    if (strcmp(how, "signal") == 0)
        raise(number);
    if (strcmp(how, "never") == 0)
        pause();
    if (strcmp(how, "finish") == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Finalize();
    }
    return number;
}

int main(int argc, char **argv)
{
    const char *rank = getenv("PMI_RANK");

    if (argc < 3 || !rank)
        return 99;
    const char *how = argv[2];
    int chosen = strcmp(argv[1], rank) == 0, number = argc > 3 ? atoi(argv[3]) : 0;

    if (chosen && strcmp(how, "early") == 0)
        return end_chosen_rank(how, number);
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(how, "never") == 0) {
        puts("waiting");
        fflush(stdout);
    }
    if (chosen)
        return end_chosen_rank(how, number);

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    usleep(300000);
    puts("finished");
    return 0;
}
