/* Point-to-point messages between every pair of two or more ranks. */
#include "cases.h"

#include <stddef.h>
#include <sys/wait.h>

/* Around the lengths at which a routed message is handled differently. */
static const int lengths[] = {
    0, 1, 4 * KIB, 32 * KIB - 32, 32 * KIB + 1, 252 * KIB, 252 * KIB + 1, 3 * MIB};

static void receive_pattern(int from, int tag, int length, int seed)
{
    unsigned char *in = zeroed(length + 1);
    MPI_Status status;

    MPI_Recv(in, length + 1, MPI_BYTE, from, tag, WORLD, &status);
    CHECK(bytes_in(&status) == length && has_pattern(in, length, seed) && in[length] == 0);
    free(in);
}

static void exchange_expected(int to, int from)
{
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        unsigned char *out = patterned(lengths[i], rank), *in = zeroed(lengths[i]);
        MPI_Request request;
        MPI_Status status;

        MPI_Irecv(in, lengths[i], MPI_BYTE, from, i, WORLD, &request);
        MPI_Barrier(WORLD);
        MPI_Rsend(out, lengths[i], MPI_BYTE, to, i, WORLD);
        MPI_Wait(&request, &status);
        CHECK(status.MPI_SOURCE == from && status.MPI_TAG == i && bytes_in(&status) == lengths[i]);
        CHECK(has_pattern(in, lengths[i], from));
        free(out);
        free(in);
    }
}

static void exchange_probed(int to, int from)
{
    for (int i = 0; i < 2 * COUNT_OF(lengths); i++) {
        int length = lengths[i / 2];
        unsigned char *out = patterned(length, rank), *in = zeroed(length);
        MPI_Request request;
        MPI_Message message;
        MPI_Status status;

        MPI_Isend(out, length, MPI_BYTE, to, i, WORLD, &request);
        if (i % 2) {
            MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
            MPI_Recv(in, length, MPI_BYTE, from, i, WORLD, MPI_STATUS_IGNORE);
        } else {
            int still_there;

            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
            MPI_Iprobe(from, i, WORLD, &still_there, MPI_STATUS_IGNORE);
            CHECK(!still_there);
            MPI_Mrecv(in, length, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        }
        CHECK(status.MPI_SOURCE == from && status.MPI_TAG == i && bytes_in(&status) == length);
        CHECK(has_pattern(in, length, from));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free(out);
        free(in);
    }
}

static void exchange_synchronous(int to, int from)
{
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        unsigned char *out = patterned(lengths[i], rank);
        MPI_Request request;
        int done;

        MPI_Issend(out, lengths[i], MPI_BYTE, to, 0, WORLD, &request);
        MPI_Probe(from, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Barrier(WORLD);
        receive_pattern(from, 0, lengths[i], from);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free(out);
    }
}

static void exchange_persistent(int to, int from)
{
    int room = MIB, out = 0, in = 0;
    void *attached = zeroed(room);
    MPI_Request requests[2];

    MPI_Buffer_attach(attached, room);
    MPI_Bsend_init(&out, 1, MPI_INT, to, 0, WORLD, &requests[0]);
    MPI_Recv_init(&in, 1, MPI_INT, from, 0, WORLD, &requests[1]);
    for (int i = 0; i < 20; i++) {
        out = rank * 100 + i;
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, (MPI_Status[2]){});
        CHECK(in == from * 100 + i);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Buffer_detach(&attached, &room);
    free(attached);
}

static void exchange_cancelled(int to, int from)
{
    int in = -1, cancelled;
    MPI_Request request;
    MPI_Status status;

    MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    MPI_Barrier(WORLD);

    /* The second message shows that the first has met its receive, which is then past cancelling.
     */
    MPI_Irecv(&in, 1, MPI_INT, from, 0, WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, to, 0, WORLD);
    MPI_Sendrecv(nullptr, 0, MPI_INT, to, 1, nullptr, 0, MPI_INT, from, 1, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(!cancelled && in == from);
}

static void exchange_truncated(int to, int from)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 1; i < COUNT_OF(lengths); i++) {
        int length = lengths[i], class;
        unsigned char *out = patterned(length, rank), *in = zeroed(length);
        MPI_Request request;

        MPI_Isend(out, length, MPI_BYTE, to, 0, WORLD, &request);
        MPI_Error_class(MPI_Recv(in, length - 1, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE),
                        &class);
        CHECK(class == MPI_ERR_TRUNCATE && in[length - 1] == 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free(out);
        free(in);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* Sends `type` as itself and as packed bytes, and receives both as `type`. */
static void exchange_typed(int to, int from, MPI_Datatype type, int count)
{
    MPI_Aint lower, extent;
    int length, position = 0;

    MPI_Type_commit(&type);
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Pack_size(count, type, WORLD, &length);
    unsigned char *out = zeroed(extent * count), *wanted = zeroed(extent * count);
    unsigned char *packed = patterned(length, rank), *theirs = patterned(length, from);
    MPI_Unpack(packed, length, &position, out, count, type, WORLD);
    position = 0;
    MPI_Unpack(theirs, length, &position, wanted, count, type, WORLD);

    for (int as_packed = 0; as_packed < 2; as_packed++) {
        unsigned char *in = zeroed(extent * count);

        MPI_Sendrecv(as_packed ? packed : out, as_packed ? length : count,
                     as_packed ? MPI_PACKED : type, to, 0, in, count, type, from, 0, WORLD,
                     MPI_STATUS_IGNORE);
        CHECK(memcmp(in, wanted, extent * count) == 0);
        free(in);
    }
    MPI_Type_free(&type);
    free(out);
    free(wanted);
    free(packed);
    free(theirs);
}

static void exchange_strided(int to, int from)
{
    static const int blocks[][2] = {{3, 1}, {100000, 1}, {7, 40000}}; /* how many, how long */

    for (int i = 0; i < COUNT_OF(blocks); i++) {
        MPI_Datatype type;

        MPI_Type_vector(blocks[i][0], blocks[i][1], blocks[i][1] + 2, MPI_DOUBLE, &type);
        exchange_typed(to, from, type, 1);
    }
}

/* Packed, these take 11 bytes each, so that pieces of any round length end inside a double. */
static void cut_elements(void)
{
    struct record {
        char name[3];
        double value;
    };
    MPI_Aint places[] = {offsetof(struct record, name), offsetof(struct record, value)};
    int other = size - 1 - rank;
    MPI_Datatype type;

    if (rank != 0 && other != 0)
        return;
    MPI_Type_create_struct(2, (int[]){3, 1}, places, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &type);
    exchange_typed(other, other, type, 100000);
}

/* All ranks race for rank 0's wildcard receives, which are posted ahead of them. */
static void wildcards(void)
{
    enum { EACH = 200, AHEAD = 16, LONGEST = 300 * KIB };
    int total = rank == 0 ? EACH * (size - 1) : 0;
    int *next = zeroed(size * sizeof *next);
    unsigned char *in = zeroed((size_t)AHEAD * LONGEST);
    MPI_Request requests[AHEAD];

    for (int i = 0; rank > 0 && i < EACH; i++) {
        int length = i % 5 ? i : LONGEST - i;
        unsigned char *out = patterned(length, rank + i);

        MPI_Send(out, length, MPI_BYTE, 0, i, WORLD);
        free(out);
    }
    for (int i = 0; rank == 0 && i < total + AHEAD; i++) {
        unsigned char *slot = in + (size_t)(i % AHEAD) * LONGEST;
        MPI_Status status;

        if (i >= AHEAD) {
            MPI_Wait(&requests[i % AHEAD], &status);
            CHECK(status.MPI_TAG == next[status.MPI_SOURCE]++);
            CHECK(has_pattern(slot, bytes_in(&status), status.MPI_SOURCE + status.MPI_TAG));
        }
        if (i < total)
            MPI_Irecv(slot, LONGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                      &requests[i % AHEAD]);
    }
    free(next);
    free(in);
}

static void exchange_before_wildcard(int to, int from)
{
    MPI_Send(&(char){pattern_at(0, rank)}, 1, MPI_BYTE, to, 0, WORLD);
    MPI_Probe(from, 0, WORLD, MPI_STATUS_IGNORE);
    receive_pattern(MPI_ANY_SOURCE, 0, 1, from);
}

/* Far more than the receiver will buffer, asked for last first; a short send still returns. */
static void reversed(void)
{
    enum { COUNT = 40, LENGTH = MIB + 1 };
    int last = size - 1;

    if (rank == 0) {
        unsigned char *out = patterned(LENGTH, 0);
        MPI_Request requests[COUNT];

        for (int i = 0; i < COUNT; i++)
            MPI_Isend(out, LENGTH - i, MPI_BYTE, last, i, WORLD, &requests[i]);
        MPI_Send(out, 100, MPI_BYTE, last, COUNT, WORLD);
        MPI_Send(out, 0, MPI_BYTE, last, COUNT + 1, WORLD);
        MPI_Waitall(COUNT, requests, (MPI_Status[COUNT]){});
        free(out);
    } else if (rank == last) {
        receive_pattern(0, COUNT + 1, 0, 0);
        receive_pattern(0, COUNT, 100, 0);
        for (int i = COUNT - 1; i >= 0; i--)
            receive_pattern(0, i, LENGTH - i, 0);
    }
}

/* Once a call has returned, its peer must get on without any more help from the caller. */
static void absent_peer(void)
{
    unsigned char *out = patterned(4 * MIB, 0);
    int last = size - 1;

    if (rank == 0) {
        MPI_Ssend(out, 8, MPI_BYTE, last, 0, WORLD);
        raise_flag("acknowledged");
        MPI_Send(out, 4 * MIB, MPI_BYTE, last, 0, WORLD);
        await_flag("received");
    } else if (rank == last) {
        receive_pattern(0, 0, 8, 0);
        await_flag("acknowledged");
        receive_pattern(0, 0, 4 * MIB, 0);
        raise_flag("received");
    }
    free(out);
}

static void exchange_beside_children(int to, int from)
{
    int in, status;
    MPI_Request request;

    MPI_Irecv(&in, 1, MPI_INT, from, 0, WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, to, 0, WORLD);
    for (int executes = 0; executes < 2; executes++) {
        pid_t child = fork();

        if (child == 0 && executes)
            execlp("sh", "sh", "-c", "exit 0", nullptr);
        if (child == 0)
            exit(executes);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(in == from);
}

static void intercommunicator(void)
{
    int low = rank < size / 2, sum, merged_rank;
    MPI_Comm half, between, merged;

    MPI_Comm_split(WORLD, low, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, low ? size / 2 : 0, 0, &between);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, between);
    CHECK(sum == (low ? size - size / 2 : size / 2));
    MPI_Intercomm_merge(between, !low, &merged);
    MPI_Comm_rank(merged, &merged_rank);
    CHECK(merged_rank == rank);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&between);
    MPI_Comm_free(&half);
}

#define PAIRWISE(name, exchange)                                                                   \
    static void name(void)                                                                         \
    {                                                                                              \
        for_all_pairs(exchange);                                                                   \
    }
PAIRWISE(expected, exchange_expected)
PAIRWISE(probed, exchange_probed)
PAIRWISE(synchronous, exchange_synchronous)
PAIRWISE(persistent, exchange_persistent)
PAIRWISE(cancelled, exchange_cancelled)
PAIRWISE(truncated, exchange_truncated)
PAIRWISE(strided, exchange_strided)
PAIRWISE(early_wildcard, exchange_before_wildcard)
PAIRWISE(children, exchange_beside_children)

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(expected),    CASE(probed),
        CASE(synchronous), CASE(persistent),
        CASE(cancelled),   CASE(truncated),
        CASE(strided),     CASE(cut_elements),
        CASE(wildcards),   CASE(early_wildcard),
        CASE(reversed),    CASE(absent_peer),
        CASE(children),    CASE(intercommunicator),
    };

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases));
}
