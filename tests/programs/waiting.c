/* Whether rank 0 goes to sleep while the last rank keeps it waiting. */
#include "cases.h"

#include <sys/resource.h>

static long times_asleep(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static long sleeps_during(void (*await)(MPI_Request *request))
{
    long before = times_asleep();
    MPI_Request request;

    if (rank == size - 1) {
        usleep(300000);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
    } else if (rank == 0) {
        MPI_Irecv(NULL, 0, MPI_BYTE, size - 1, 0, WORLD, &request);
        await(&request);
    }
    return times_asleep() - before;
}

static void wait_for(MPI_Request *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void poll_for(MPI_Request *request)
{
    for (int done = 0, found; !done;) {
        MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    }
}

/* The system may put a thread to sleep a few times for reasons of its own. */
enum { FEW = 10 };

static void waiting_sleeps(void)
{
    CHECK(sleeps_during(wait_for) > FEW || rank != 0);
}

static void polling_does_not(void)
{
    CHECK(sleeps_during(poll_for) <= FEW || rank != 0);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(waiting_sleeps), CASE(polling_does_not)};

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases));
}
