/* Several threads of each rank in MPI at once. */
#include "cases.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 30 };

static MPI_Comm communicators[THREADS];

static void *exchange(void *argument)
{
    int thread = (int)((MPI_Comm *)argument - communicators);

    for (int i = 0; i < ROUNDS; i++) {
        int distance = 1 + i % (size - 1), length = i % 3 ? 8 + thread : 600 * KIB;
        int to = (rank + distance) % size, from = (rank + size - distance) % size;
        unsigned char *out = patterned(length, rank + thread), *in = zeroed(length);
        MPI_Request request;

        MPI_Issend(out, length, MPI_BYTE, to, i, communicators[thread], &request);
        MPI_Recv(in, length, MPI_BYTE, from, i, communicators[thread], MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(has_pattern(in, length, from + thread));
        free(out);
        free(in);
    }
    return nullptr;
}

/* MPICH gives communicators workers of their own, if it has several. */
static void side_by_side(void)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &communicators[i]);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], nullptr, exchange, &communicators[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], nullptr);
        MPI_Comm_free(&communicators[i]);
    }
}

static void *await_end(void *unused)
{
    MPI_Recv(nullptr, 0, MPI_BYTE, size - 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

/* A thread that has dozed off in MPI must let the others in. */
static void beside_a_sleeper(void)
{
    int other = size - 1 - rank, in;
    pthread_t sleeper;

    CHECK(pthread_create(&sleeper, nullptr, await_end, nullptr) == 0);
    for (int i = 0; i < 10; i++) {
        usleep(30000);
        MPI_Sendrecv(&i, 1, MPI_INT, other, 0, &in, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(in == i);
    }
    MPI_Send(nullptr, 0, MPI_BYTE, other, 1, WORLD);
    pthread_join(sleeper, nullptr);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(side_by_side), CASE(beside_a_sleeper)};

    return run_cases(argc, argv, MPI_THREAD_MULTIPLE, cases, COUNT_OF(cases));
}
