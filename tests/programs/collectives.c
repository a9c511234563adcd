/* What collectives must do besides giving the right data. Needs three ranks or more. */
#include "cases.h"

#include <pthread.h>
#include <sys/resource.h>

static int handler_calls, handled_class;

static int sum_over(MPI_Comm comm, int value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
    return value;
}

static void hidden_from_wildcards(void)
{
    MPI_Request request;
    int got = 0, arrived;

    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    CHECK(sum_over(WORLD, 1) == size);
    MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
    CHECK(!arrived);
    MPI_Barrier(WORLD);
    MPI_Send(&size, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(got == size);
}

static void barrier_waits(void)
{
    for (int late = 0; late < size; late++) {
        char name[32];

        snprintf(name, sizeof name, "arrived-%d-%d", size, late);
        if (rank == late) {
            usleep(20000);
            raise_flag(name);
        }
        MPI_Barrier(WORLD);
        CHECK(access(name, F_OK) == 0);
        MPI_Barrier(WORLD);
        if (rank == late)
            unlink(name);
    }
}

static void *reduce_repeatedly(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *)argument;
    int mine = comm;

    MPI_Bcast(&mine, 1, MPI_INT, 0, comm);
    mine &= 0xff;
    for (int i = 0; i < 30; i++)
        CHECK(sum_over(comm, mine + i) == size * (mine + i));
    return nullptr;
}

static void threads_keep_apart(void)
{
    MPI_Comm comms[3];
    pthread_t threads[COUNT_OF(comms)];

    for (int i = 0; i < COUNT_OF(comms); i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < COUNT_OF(comms); i++) {
        int which = (i + rank) % COUNT_OF(comms);
        CHECK(pthread_create(&threads[which], nullptr, reduce_repeatedly, &comms[which]) == 0);
        usleep(2000);
    }
    for (int i = 0; i < COUNT_OF(comms); i++) {
        pthread_join(threads[i], nullptr);
        MPI_Comm_free(&comms[i]);
    }
}

/* MPICH has 2048 context ids. */
static void no_context_ids(void)
{
    static MPI_Comm comms[1100];

    for (int i = 0; i < COUNT_OF(comms); i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        CHECK(sum_over(comms[i], i) == i * size);
    }
    for (int i = 0; i < COUNT_OF(comms); i++)
        MPI_Comm_free(&comms[i]);
}

static int refuse_copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *copied)
{
    CHECK(!"an attribute was copied");
    return MPI_ERR_OTHER;
}

static int reduce_on_delete(MPI_Comm comm, int key, void *value, void *state)
{
    *(int *)value = sum_over(comm, 1);
    return MPI_SUCCESS;
}

static void attribute_callbacks(void)
{
    MPI_Comm comm;
    int key, members = 0;

    MPI_Comm_create_keyval(refuse_copy, reduce_on_delete, &key, nullptr);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_attr(comm, key, &members);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    CHECK(members == size);
    MPI_Comm_free_keyval(&key);
}

static void count_error(MPI_Comm *comm, int *error, ...)
{
    handler_calls++;
    MPI_Error_class(*error, &handled_class);
}

static MPI_Comm counting_errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    return comm;
}

#define CHECK_REFUSED(call, class)                                                                 \
    (handler_calls = 0, (call), CHECK(handler_calls == 1 && handled_class == (class)))

static void invalid_arguments(void)
{
    MPI_Comm comm = counting_errors();
    MPI_Datatype uncommitted;
    int *in = zeroed(size * sizeof(double)), *out = zeroed(size * sizeof(double));

    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    CHECK_REFUSED(MPI_Bcast(in, 1, MPI_INT, size, comm), MPI_ERR_ROOT);
    CHECK_REFUSED(MPI_Bcast(in, -1, MPI_INT, 0, comm), MPI_ERR_COUNT);
    CHECK_REFUSED(MPI_Bcast(nullptr, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
    CHECK_REFUSED(MPI_Bcast(in, 1, uncommitted, 0, comm), MPI_ERR_TYPE);
    CHECK_REFUSED(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    CHECK_REFUSED(MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, comm), MPI_ERR_OP);
    CHECK_REFUSED(MPI_Scan(in, out, 1, MPI_DOUBLE, MPI_BXOR, comm), MPI_ERR_OP);
    CHECK_REFUSED(MPI_Allgather(in + rank, 1, MPI_INT, in, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_REFUSED(MPI_Alltoall(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK(MPI_Bcast(nullptr, 0, MPI_DATATYPE_NULL, 0, comm) == MPI_SUCCESS);
    CHECK(sum_over(comm, 1) == size);
    MPI_Type_free(&uncommitted);
    MPI_Comm_free(&comm);
    free(in);
    free(out);
}

static void unequal_lengths(void)
{
    MPI_Comm comm = counting_errors();
    char text[MPI_MAX_ERROR_STRING];
    int values[2] = {}, length;

    handler_calls = 0;
    MPI_Error_string(MPI_Bcast(values, rank == 0 ? 1 : 2, MPI_INT, 0, comm), text, &length);
    CHECK(rank == 0 || strstr(text, "different amounts of data"));
    CHECK(handler_calls == (rank != 0));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int result = MPI_Bcast(values, rank == 0 ? 2 : 1, MPI_INT, 0, WORLD);
    CHECK((result == MPI_SUCCESS) == (rank == 0));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK(sum_over(comm, 1) == size);
    MPI_Comm_free(&comm);
}

/* Wrong by the standard, but common, and MPICH takes it. */
static void roomy_receive(void)
{
    int *ones = zeroed(size * sizeof(int)), *ranks = zeroed(size * sizeof(int));
    static int got[4000];

    for (int i = 0; i < size; i++)
        ones[i] = 1, ranks[i] = i;
    MPI_Scatterv(ranks, ones, ranks, MPI_INT, got, COUNT_OF(got), MPI_INT, 0, WORLD);
    CHECK(got[0] == rank);
    free(ones);
    free(ranks);
}

/* One element that is many segments long, at an absolute address. */
static void from_bottom(void)
{
    int length = 600 * KIB + 1;
    unsigned char *bytes = patterned(length, rank);
    MPI_Datatype absolute;
    MPI_Aint address;

    MPI_Get_address(bytes, &address);
    MPI_Type_create_hindexed(1, &length, &address, MPI_BYTE, &absolute);
    MPI_Type_commit(&absolute);
    MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, WORLD);
    CHECK(has_pattern(bytes, length, 1));
    MPI_Type_free(&absolute);
    free(bytes);
}

static void pairs_with_padding(void)
{
    struct {
        double value;
        int rank;
    } pairs[2] = {{rank, rank}, {-rank, rank}};

    MPI_Allreduce(MPI_IN_PLACE, pairs, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    CHECK(pairs[0].rank == size - 1 && pairs[1].rank == 0 && pairs[1].value == 0);
}

static uint64_t digest(const double *values, int count)
{
    uint64_t hash = 0, bits;

    for (int i = 0; i < count; i++) {
        memcpy(&bits, &values[i], sizeof bits);
        hash = hash * 1099511628211U + bits;
    }
    return hash;
}

/* Rank 0 prints digests, for comparing runs. The values' sum depends on the order of adding. */
static void equal_sums(void)
{
    /* The first long one makes the ranks agree on the WAN's rate. */
    static const int counts[] = {500000, 50, 5000, 500000};

    for (size_t turn = 0; turn < COUNT_OF(counts); turn++) {
        int count = counts[turn];
        double *in = zeroed(count * sizeof *in), *out = zeroed(count * sizeof *out);
        uint64_t hashes[3], lowest;

        for (int i = 0; i < count; i++)
            in[i] = 1.0 / (1 + pattern_at(i, rank));
        MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, WORLD);
        hashes[0] = digest(out, count);
        MPI_Allreduce(hashes, &lowest, 1, MPI_UINT64_T, MPI_MIN, WORLD);
        CHECK(lowest == hashes[0]);
        MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, size - 1, WORLD);
        hashes[1] = digest(out, count);
        MPI_Scan(in, out, count, MPI_DOUBLE, MPI_SUM, WORLD);
        hashes[2] = digest(out, count);
        MPI_Bcast(hashes, 3, MPI_UINT64_T, size - 1, WORLD);
        if (rank == 0)
            printf("digests %jx %jx %jx\n", (uintmax_t)hashes[0], (uintmax_t)hashes[1],
                   (uintmax_t)hashes[2]);
        free(in);
        free(out);
    }
}

static long peak_mib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / KIB;
}

static void bounded_memory(void)
{
    int count = 48 * MIB, *values = zeroed(count * sizeof *values);

    for (int i = 0; i < count; i++)
        values[i] = i;
    long before = peak_mib();
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, WORLD);
    CHECK(values[count - 1] == size * (count - 1));
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, values, count / size, MPI_INT, WORLD);
    CHECK(values[0] == size * rank * (count / size));
    /* Scratch takes up to 33 MiB, and messages that come early up to 27 MiB for each peer. */
    CHECK(peak_mib() - before < 96);
    free(values);
}

/* The report then shows how much crossed between sites. */
static void one_mib_each(void)
{
    unsigned char *bytes = patterned(MIB, rank);

    MPI_Bcast(bytes, MIB, MPI_BYTE, 1, WORLD);
    CHECK(has_pattern(bytes, MIB, 1));
    free(bytes);
}

/* Run with MPIR_CVAR_COLL_ALIAS_CHECK=0. */
static void permitted_alias(void)
{
    int value = 1, unused;

    MPI_Reduce(&value, rank == 0 ? &value : &unused, 1, MPI_INT, MPI_SUM, 0, WORLD);
    CHECK(value == (rank == 0 ? size : 1));
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(hidden_from_wildcards), CASE(barrier_waits),       CASE(threads_keep_apart),
        CASE(no_context_ids),        CASE(attribute_callbacks), CASE(invalid_arguments),
        CASE(unequal_lengths),       CASE(roomy_receive),       CASE(from_bottom),
        CASE(pairs_with_padding),    CASE(equal_sums),          CASE(bounded_memory),
        CASE(one_mib_each),          CASE(permitted_alias),
    };

    return run_cases(argc, argv, MPI_THREAD_MULTIPLE, cases, COUNT_OF(cases));
}
