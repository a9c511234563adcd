/* Rank 0 sends the last of four ranks far more than it asks for, while the other two talk.
 * $FLOOD_MIB sets how much. Each rank checks that its memory has not grown by more than the limit.
 */
#include "cases.h"

#include <sys/resource.h>

enum { LIMIT = 128 * MIB, SENDER = 0, VICTIM = 3, FLOOD = 0, CHAT = 1, WAKE = 2 };

static long peak_memory(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * KIB;
}

static void chat(int other)
{
    for (int i = 0, in; i < 100; i++) {
        MPI_Sendrecv(&i, 1, MPI_INT, other, CHAT, &in, 1, MPI_INT, other, CHAT, WORLD,
                     MPI_STATUS_IGNORE);
        CHECK(in == i);
        usleep(2000);
    }
}

static void send_flood(const void *out, int count, int length, int blocking)
{
    MPI_Request *requests = zeroed(count * sizeof *requests);
    MPI_Status *statuses = zeroed(count * sizeof *statuses);

    for (int i = 0; i < count; i++) {
        if (blocking)
            MPI_Send(out, length, MPI_BYTE, VICTIM, FLOOD, WORLD);
        else
            MPI_Isend(out, length, MPI_BYTE, VICTIM, FLOOD, WORLD, &requests[i]);
    }
    if (!blocking) {
        chat(2);
        MPI_Waitall(count, requests, statuses);
    }
    free(requests);
    free(statuses);
}

static void flood(int length, int blocking, int asleep)
{
    const char *asked = getenv("FLOOD_MIB");
    long total = (asked ? atol(asked) : 300) * MIB;
    int count = (int)(total / length);
    unsigned char *bytes = patterned(length, rank);
    static long before;

    CHECK(size == 4);
    if (!before)
        before = peak_memory();
    if (rank == SENDER) {
        send_flood(bytes, count, length, blocking);
    } else if (rank == 1) {
        chat(2);
    } else if (rank == 2) {
        chat(1);
        if (!blocking)
            chat(SENDER);
        if (asleep)
            raise_flag("wake");
        else
            MPI_Send(nullptr, 0, MPI_BYTE, VICTIM, WAKE, WORLD);
    } else {
        if (asleep)
            await_flag("wake");
        else
            MPI_Recv(nullptr, 0, MPI_BYTE, 2, WAKE, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++)
            MPI_Recv(bytes, length, MPI_BYTE, SENDER, FLOOD, WORLD, MPI_STATUS_IGNORE);
        CHECK(has_pattern(bytes, length, SENDER));
    }
    CHECK(peak_memory() - before < LIMIT);
    free(bytes);
}

static void send_to_busy(void)
{
    flood(16 * KIB, 1, 0);
}

static void send_to_asleep(void)
{
    flood(MIB, 1, 1);
}

static void isend_to_busy(void)
{
    flood(MIB, 0, 0);
}

static void isend_to_asleep(void)
{
    flood(64 * KIB, 0, 1);
}

/* Unsafe by the standard, but MPICH alone lets it pass. It takes more memory than the other cases
 * allow, so it runs only when it is named. */
static void send_before_receiving(void)
{
    enum { LENGTH = 4 * KIB, COUNT = 32 * MIB / LENGTH };
    unsigned char *out = patterned(LENGTH, rank), *in = zeroed(LENGTH);
    int other = size - 1 - rank;

    for (int i = 0; i < COUNT; i++)
        MPI_Send(out, LENGTH, MPI_BYTE, other, FLOOD, WORLD);
    for (int i = 0; i < COUNT; i++) {
        MPI_Recv(in, LENGTH, MPI_BYTE, other, FLOOD, WORLD, MPI_STATUS_IGNORE);
        CHECK(has_pattern(in, LENGTH, other));
    }
    free(out);
    free(in);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(send_to_busy), CASE(send_to_asleep),
                                             CASE(isend_to_busy), CASE(isend_to_asleep),
                                             CASE(send_before_receiving)};

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases) - (argc == 1 ? 1 : 0));
}
