/* The edges of the link, between ranks 0 and 1 and from each rank to itself. */
#include "cases.h"

static void around_the_envelope(void)
{
    for (int length = 8 * KIB; length < 9 * KIB; length += 7) {
        unsigned char *out = patterned(length, length), *in = zeroed(length);

        for (int distance = 0; distance < 2; distance++) {
            MPI_Sendrecv(out, length, MPI_BYTE, (rank + distance) % size, 0, in, length, MPI_BYTE,
                         (rank + size - distance) % size, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(has_pattern(in, length, length));
            memset(in, 0, length);
        }
        free(in);
        free(out);
    }
}

static void synchronous_to_self(void)
{
    MPI_Request request;
    int in, is_done;

    MPI_Issend(&rank, 1, MPI_INT, rank, 0, WORLD, &request);
    for (int i = 0; i < 100; i++) {
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        CHECK(!is_done);
    }
    MPI_Recv(&in, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(in == rank);
}

/* MPICH cancels no send, but gives the link a handle that is none of its requests: for a persistent
 * one, a null pointer. */
static void cancel_send(int peer, int length, bool is_persistent)
{
    unsigned char *bytes = patterned(length, 1);
    MPI_Request request;
    MPI_Status status;
    int is_cancelled;

    if (is_persistent) {
        MPI_Ssend_init(bytes, length, MPI_BYTE, peer, 1, WORLD, &request);
        MPI_Start(&request);
    } else {
        MPI_Issend(bytes, length, MPI_BYTE, peer, 1, WORLD, &request);
    }
    MPI_Cancel(&request);
    MPI_Barrier(WORLD);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &is_cancelled);
    CHECK(!is_cancelled);
    if (is_persistent)
        MPI_Request_free(&request);
    free(bytes);
}

static void cancelled_send(void)
{
    static unsigned char in[100 * KIB];

    for (int round = 0; round < 4; round++) {
        const int length = round < 2 ? 1 : (int)sizeof in;

        if (rank == 0)
            cancel_send(1, length, round % 2 == 0);
        else
            MPI_Barrier(WORLD);
        if (rank == 1)
            MPI_Recv(in, length, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
    }
}

/* Each rank names one edge to itself and two to the next, so its lists differ in length. */
static void graph_from_edges(void)
{
    const int next = (rank + 1) % size, previous = (rank + size - 1) % size;

    for (int round = 0; round < 200; round++) {
        int *weights = round % 2 ? (int[]){1, 10, 100} : MPI_UNWEIGHTED;
        int in, out, is_weighted, from[3], to[3], from_weights[3], to_weights[3];
        MPI_Comm graph;

        MPI_Dist_graph_create(WORLD, 1, &rank, (int[]){3}, (int[]){next, rank, next}, weights,
                              MPI_INFO_NULL, false, &graph);
        MPI_Dist_graph_neighbors_count(graph, &in, &out, &is_weighted);
        CHECK(in == 3 && out == 3 && is_weighted == round % 2);
        MPI_Dist_graph_neighbors(graph, 3, from, from_weights, 3, to, to_weights);
        CHECK(from[0] + from[1] + from[2] == 2 * previous + rank);
        CHECK(to[0] + to[1] + to[2] == 2 * next + rank);
        for (int i = 0; i < 3 && is_weighted; i++)
            CHECK((from_weights[i] == 10) == (from[i] == rank)
                  && (to_weights[i] == 10) == (to[i] == rank));
        MPI_Comm_free(&graph);
    }
}

/* More than one turn tests, and received in the opposite order. */
static void many_bodies(void)
{
    enum { COUNT = 700, LENGTH = 10 * KIB };
    unsigned char *bytes = patterned(LENGTH + COUNT, 1), *in = zeroed(LENGTH);
    MPI_Request requests[COUNT];

    for (int i = 0; i < COUNT && rank == 0; i++)
        MPI_Isend(bytes + i, LENGTH, MPI_BYTE, 1, i, WORLD, &requests[i]);
    for (int i = 0; i < COUNT && rank == 0; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = COUNT - 1; i >= 0 && rank == 1; i--) {
        MPI_Recv(in, LENGTH, MPI_BYTE, 0, i, WORLD, MPI_STATUS_IGNORE);
        CHECK(memcmp(in, bytes + i, LENGTH) == 0);
    }
    free(bytes);
    free(in);
}

/* One body waits while more pass it than the least of MPIs has tags. */
static void tags_come_round(void)
{
    enum { COUNT = 33000, LENGTH = 9 * KIB };
    static int first[LENGTH / sizeof(int)] = {-1}, later[LENGTH / sizeof(int)];
    MPI_Request request;

    if (rank == 0) {
        MPI_Isend(first, LENGTH, MPI_BYTE, 1, 1, WORLD, &request);
        for (later[0] = 0; later[0] < COUNT; later[0]++)
            MPI_Send(later, LENGTH, MPI_BYTE, 1, 2, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        for (int i = 0; i <= COUNT; i++) {
            MPI_Recv(later, LENGTH, MPI_BYTE, 0, i < COUNT ? 2 : 1, WORLD, MPI_STATUS_IGNORE);
            CHECK(later[0] == (i < COUNT ? i : -1));
        }
    }
}

/* A short active message must not pass a long one. */
static void accumulates_in_order(void)
{
    enum { COUNT = 100000 };
    int *memory = zeroed(COUNT * sizeof(int)), *ones = zeroed(COUNT * sizeof(int)), two = 2;
    MPI_Win window;

    for (int i = 0; i < COUNT; i++)
        ones[i] = 1;
    MPI_Win_create(memory, COUNT * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank == 0) {
        MPI_Accumulate(ones, COUNT, MPI_INT, 1, 0, COUNT, MPI_INT, MPI_REPLACE, window);
        MPI_Accumulate(&two, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_REPLACE, window);
    }
    MPI_Win_fence(0, window);
    CHECK(rank != 1 || (memory[0] == 2 && memory[COUNT - 1] == 1));
    MPI_Win_free(&window);
    free(memory);
    free(ones);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(around_the_envelope), CASE(synchronous_to_self), CASE(cancelled_send),
        CASE(many_bodies),         CASE(tags_come_round),     CASE(accumulates_in_order),
        CASE(graph_from_edges),
    };

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases));
}
