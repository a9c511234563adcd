/* Whether rank 0 goes to sleep while the last rank keeps it waiting. */
#include "cases.h"

/* The system puts a thread to sleep now and then for reasons of its own, as when a page is
 * missing. A rank that waits does so a thousand times a second. */
enum { MANY = 100 };

/* Of the process's first thread. */
static long times_asleep(int pid)
{
    char path[64], line[256];
    long count = -1;

    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *status = fopen(path, "r");
    if (!status)
        abort();
    while (fgets(line, sizeof line, status))
        sscanf(line, "voluntary_ctxt_switches: %ld", &count);
    fclose(status);
    CHECK(count >= 0);
    return count;
}

static void await_sleeps(int pid)
{
    long before = times_asleep(pid);

    for (int i = 0; times_asleep(pid) - before < MANY; i++) {
        CHECK(i < 2000);
        usleep(10000);
    }
}

static void waiting_sleeps(void)
{
    int pid = getpid();
    MPI_Request request;

    if (rank == 0) {
        MPI_Send(&pid, 1, MPI_INT, size - 1, 0, WORLD);
        MPI_Irecv(nullptr, 0, MPI_BYTE, size - 1, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == size - 1) {
        MPI_Recv(&pid, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        await_sleeps(pid);
        MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, WORLD);
    }
}

/* Only where it has a processor of its own, so it runs only when it is named. */
static void waiting_spins(void)
{
    long before = times_asleep(getpid());

    if (rank == size - 1)
        usleep(400000);
    MPI_Barrier(WORLD);
    CHECK(times_asleep(getpid()) - before < MANY);
}

static void polling_does_not(void)
{
    long before = times_asleep(getpid());
    MPI_Request request;

    if (rank == 0) {
        MPI_Irecv(nullptr, 0, MPI_BYTE, size - 1, 0, WORLD, &request);
        for (int done = 0, found; !done;) {
            MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
        CHECK(times_asleep(getpid()) - before < MANY);
    } else if (rank == size - 1) {
        usleep(400000);
        MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, WORLD);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(waiting_sleeps), CASE(polling_does_not),
                                             CASE(waiting_spins)};

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases) - (argc == 1 ? 1 : 0));
}
