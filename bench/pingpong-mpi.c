/* pingpong-mpi CASE...: between ranks 0 and 1. See pingpong.h. */
#include "pingpong.h"

#include <mpi.h>
#include <signal.h>

enum { FINALIZE_LIMIT_S = 3 };

static int rank;

static void send_bytes(const void *data, int size)
{
    MPI_Send(data, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
}

static void receive_bytes(void *data, int size)
{
    MPI_Recv(data, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* A rank that spun here would take a core from the two that are being timed. */
static void doze_until_all_are_done(void)
{
    MPI_Request request;
    int done = 0;

    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        usleep(20000);
}

static void report_hang(int number)
{
    static const char text[] = "hung in MPI_Finalize\n";

    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    sleep(1); /* mpiexec drops the output of a rank that fails at once */
    _exit(128 + number);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank < 2)
        run_cases(argv + 1, rank == 0);
    doze_until_all_are_done();
    signal(SIGALRM, report_hang);
    alarm(FINALIZE_LIMIT_S);
    MPI_Finalize();
    return 0;
}
