/* Latency and rate between pairs of ranks, one pair at a time. */
#include "launcher/check/tester/contract.h"
#include "launcher/check/tester/library.h"
#include "launcher/check/tester/tester.h"

#include <stdio.h>
#include <stdlib.h>

enum { PINGS = 21, FIRST_BYTES = 64 << 10, MOST_BYTES = 16 << 20 };
enum { TAG_PING = 1, TAG_STOP, TAG_RESULT };
/* A slow link gets fewer and shorter messages. */
static const double ENOUGH_SECONDS = 0.5;

struct speed {
    double latency, rate;
};

static void echo(int peer, char *buffer)
{
    for (;;) {
        struct status status;
        int bytes;
        mpi.Recv(buffer, MOST_BYTES, mpi.bytes, peer, ANY_TAG, mpi.world, &status);
        if (tag_of(&status) == TAG_STOP)
            return;
        mpi.Get_count(&status, mpi.bytes, &bytes);
        mpi.Send(buffer, bytes, mpi.bytes, peer, TAG_PING, mpi.world);
    }
}

static double time_one_way(int peer, char *buffer, int bytes)
{
    double start = mpi.Wtime();

    mpi.Send(buffer, bytes, mpi.bytes, peer, TAG_PING, mpi.world);
    mpi.Recv(buffer, bytes, mpi.bytes, peer, TAG_PING, mpi.world, mpi.no_status);
    return (mpi.Wtime() - start) / 2;
}

static int compare_times(const void *left, const void *right)
{
    const double *a = left, *b = right;

    return (*a > *b) - (*a < *b);
}

static double find_latency(int peer, char *buffer)
{
    double times[PINGS], total = 0;
    size_t count = 0;

    for (; count < PINGS && total < ENOUGH_SECONDS; count++)
        total += times[count] = time_one_way(peer, buffer, 8);
    qsort(times, count, sizeof *times, compare_times);
    return times[count / 2];
}

/* The shorter messages open TCP's window for the longer. */
static double find_rate(int peer, char *buffer)
{
    double best = 0, seconds = 0;

    for (int bytes = FIRST_BYTES; bytes <= MOST_BYTES && seconds < ENOUGH_SECONDS; bytes *= 2) {
        seconds = time_one_way(peer, buffer, bytes);
        if (bytes / seconds > best)
            best = bytes / seconds;
    }
    return best;
}

/* Every rank calls this, and rank 0 gets the result. */
static struct speed measure_pair(int rank, int first, int second)
{
    struct speed speed = {};
    char *buffer = rank == first || rank == second ? tester_allocate(MOST_BYTES, 1) : nullptr;

    if (rank == second)
        echo(first, buffer);
    if (rank == first) {
        speed.latency = find_latency(second, buffer);
        speed.rate = find_rate(second, buffer);
        mpi.Send(nullptr, 0, mpi.bytes, second, TAG_STOP, mpi.world);
    }
    if (first != 0 && rank == first)
        mpi.Send(&speed, 2, mpi.doubles, 0, TAG_RESULT, mpi.world);
    if (first != 0 && rank == 0)
        mpi.Recv(&speed, 2, mpi.doubles, first, TAG_RESULT, mpi.world, mpi.no_status);
    free(buffer);
    mpi.Barrier(mpi.world);
    return speed;
}

void measure_pairs(int rank, int size)
{
    for (size_t a = 0; a < (size_t)size; a++) {
        for (size_t b = a + 1; b < (size_t)size; b++) {
            struct speed speed = measure_pair(rank, (int)a, (int)b);
            if (rank == 0)
                printf(TESTER_PAIR "%g %g\n", a, b, speed.latency, speed.rate);
        }
    }
}
