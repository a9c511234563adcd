/* wan-mpi SECONDS WARM-UP-SECONDS AHEAD ROLE...: each rank of the first half has a role, and a
 * partner in the second half.
 *
 *   stream:BYTES   sends messages of random bytes, one way, as fast as they go
 *   both:BYTES     the same, each way
 *   sparse:BYTES   the same as stream, but nine tenths of the numbers are a constant
 *   ping           sends 8 bytes there and back
 *   talk           prints "line SECONDS", with the time of day, 30 times a second
 *   none           sends nothing
 *
 * For the time after the warm-up, a pair prints "rate I MB/S ALL-BYTES", or "ping I MEAN-MS
 * P99-MS". Every message's content is checked. A sender stays one to two times AHEAD bytes
 * ahead, so that it ends soon after its time. */
#include <err.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MORE, LAST, PINGS_MAX = 1 << 20, FINALIZE_LIMIT_S = 3 };

static double warm_at, end_at, ahead;
static int pair, partner;

/* A wait that leaves the cores to the network, under launchers whose own waits spin. */
static void await(MPI_Request *request, MPI_Status *status)
{
    int done = 0;

    if (getenv("GRIDRUN_GATEWAY_FD")) {
        MPI_Wait(request, status);
        return;
    }
    for (int tries = 0; MPI_Test(request, &done, status) == MPI_SUCCESS && !done; tries++)
        if (tries > 20)
            usleep(100);
}

static uint64_t *make_field(size_t bytes, bool sparse)
{
    uint64_t *field = malloc(bytes + sizeof *field), state = 88172645463325252;

    if (!field)
        err(1, "malloc");
    for (size_t i = 0; i <= bytes / sizeof *field; i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        field[i] = sparse && i % 500 >= 50 ? 0x3ff0000000000000 : state;
    }
    return field;
}

/* Keeps enough messages on their way that no rendezvous leaves the link idle. */
static void stream(int bytes, bool sparse, bool sends, bool receives)
{
    enum { DEPTH = 16 };
    uint64_t *field = make_field(bytes, sparse);
    char *copies = malloc((size_t)bytes * DEPTH);
    MPI_Request out[DEPTH], in[DEPTH], brake = MPI_REQUEST_NULL;
    MPI_Status status;
    double first = 0, last = 0, counted = 0, all = 0;
    int first_place = 0;

    for (int i = 0; i < DEPTH; i++) {
        out[i] = in[i] = MPI_REQUEST_NULL;
        if (receives)
            MPI_Irecv(copies + (size_t)i * bytes, bytes, MPI_BYTE, partner, MPI_ANY_TAG,
                      MPI_COMM_WORLD, &in[i]);
    }
    for (long round = 0; sends || receives; round++) {
        int i = round % DEPTH;
        if (sends) {
            await(&out[i], &status);
            sends = MPI_Wtime() < end_at;
            if (sends && !receives && round % (long)(1 + ahead / bytes) == 0) {
                await(&brake, &status);
                MPI_Issend(field, bytes, MPI_BYTE, partner, MORE, MPI_COMM_WORLD, &brake);
                continue;
            }
            MPI_Isend(field, bytes, MPI_BYTE, partner, sends ? MORE : LAST, MPI_COMM_WORLD,
                      &out[i]);
        }
        if (!receives || (sends && round < DEPTH - 1))
            continue;
        i = (long)(all / bytes) % DEPTH;
        await(&in[i], &status);
        if (memcmp(copies + (size_t)i * bytes, field, bytes) != 0)
            errx(1, "a message was damaged");
        all += bytes;
        double now = MPI_Wtime();
        /* Messages that travel side by side end together, so only whole sets of them count. */
        if (first && i == first_place && (now < end_at || !counted))
            counted += (double)bytes * DEPTH, last = now;
        if (!first && now >= warm_at)
            first = now, first_place = i;
        receives = status.MPI_TAG == MORE;
        MPI_Irecv(copies + (size_t)i * bytes, bytes, MPI_BYTE, partner, MPI_ANY_TAG, MPI_COMM_WORLD,
                  &in[i]);
    }
    for (int i = 0; i < DEPTH; i++) {
        if (in[i] != MPI_REQUEST_NULL)
            MPI_Cancel(&in[i]);
        await(&in[i], &status);
        await(&out[i], &status);
    }
    await(&brake, &status);
    if (all && !counted)
        errx(1, "too few messages arrived to give a rate; measure for longer");
    if (all)
        printf("rate %d %.3f %.0f\n", pair, counted / (last - first) / 1e6, all);
    free(field);
    free(copies);
}

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

static void ping(bool serves)
{
    static double times[PINGS_MAX];
    double sum = 0, word = 0;
    int count = 0;
    MPI_Request request;
    MPI_Status status;

    do {
        double start = MPI_Wtime();
        if (serves)
            MPI_Send(&word, 1, MPI_DOUBLE, partner, start < end_at ? MORE : LAST, MPI_COMM_WORLD);
        MPI_Irecv(&word, 1, MPI_DOUBLE, partner, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
        await(&request, &status);
        if (!serves)
            MPI_Send(&word, 1, MPI_DOUBLE, partner, status.MPI_TAG, MPI_COMM_WORLD);
        if (start >= warm_at && count < PINGS_MAX)
            sum += times[count++] = MPI_Wtime() - start;
    } while (status.MPI_TAG == MORE);
    qsort(times, count, sizeof *times, compare_doubles);
    if (serves && count)
        printf("ping %d %.2f %.2f\n", pair, sum / count * 1e3, times[count * 99 / 100] * 1e3);
}

static void talk(void)
{
    for (struct timespec time; MPI_Wtime() < end_at; usleep(33000)) {
        clock_gettime(CLOCK_REALTIME, &time);
        if (MPI_Wtime() >= warm_at)
            printf("line %ld.%09ld\n", (long)time.tv_sec, time.tv_nsec);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    int rank, size, bytes;
    MPI_Request request;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2 * (argc - 4))
        errx(2,
             "usage: wan-mpi SECONDS WARM-UP-SECONDS AHEAD ROLE..., with two ranks for each role");
    pair = rank % (size / 2);
    partner = (rank + size / 2) % size;
    const char *role = argv[4 + pair];
    bool is_first = rank == pair;
    MPI_Barrier(MPI_COMM_WORLD);
    warm_at = MPI_Wtime() + atof(argv[2]);
    ahead = atof(argv[3]);
    end_at = warm_at + atof(argv[1]);
    if (strcmp(role, "ping") == 0)
        ping(is_first);
    else if (sscanf(role, "stream:%d", &bytes) == 1)
        stream(bytes, false, is_first, !is_first);
    else if (sscanf(role, "sparse:%d", &bytes) == 1)
        stream(bytes, true, is_first, !is_first);
    else if (sscanf(role, "both:%d", &bytes) == 1)
        stream(bytes, false, true, true);
    else if (strcmp(role, "talk") == 0 && is_first)
        talk();
    else if (strcmp(role, "none") != 0 && strcmp(role, "talk") != 0)
        errx(2, "there is no role '%s'", role);
    fflush(stdout);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    await(&request, &(MPI_Status){});
    alarm(FINALIZE_LIMIT_S); /* MPICH 4.0 over TCP often hangs here */
    MPI_Finalize();
    return 0;
}
