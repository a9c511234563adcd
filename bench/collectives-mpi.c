/* collectives-mpi REPEATS OPERATION,BYTES...: prints, a line each, the median time in milliseconds
 * from an agreed instant until the last rank returns. BYTES is what one rank has for another. All
 * ranks must read one clock, as they do in the lab. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WARM_UPS = 2, REPEATS_MAX = 100, FINALIZE_LIMIT_S = 3 };

/* Time for the instant to reach every rank, in nanoseconds. */
static const long long NOTICE = 60000000;

static int rank, size;

static long long read_clock(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long await_agreed_instant(void)
{
    long long instant = read_clock() + NOTICE;

    MPI_Bcast(&instant, 1, MPI_LONG_LONG, 0, MPI_COMM_WORLD);
    struct timespec time = {instant / 1000000000, instant % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr);
    return instant;
}

static void run(const char *name, double *in, double *out, int count)
{
    if (strcmp(name, "Barrier") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    else if (strcmp(name, "Bcast") == 0)
        MPI_Bcast(out, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    else if (strcmp(name, "Reduce") == 0)
        MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    else if (strcmp(name, "Allreduce") == 0)
        MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    else if (strcmp(name, "Allgather") == 0)
        MPI_Allgather(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, MPI_COMM_WORLD);
    else if (strcmp(name, "Alltoall") == 0)
        MPI_Alltoall(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, MPI_COMM_WORLD);
    else
        MPI_Abort(MPI_COMM_WORLD, 2);
}

/* The result is valid at rank 0. */
static long long time_once(const char *name, double *in, double *out, int count)
{
    long long instant = await_agreed_instant(), longest = 0;

    run(name, in, out, count);
    long long own = read_clock() - instant;
    MPI_Reduce(&own, &longest, 1, MPI_LONG_LONG, MPI_MAX, 0, MPI_COMM_WORLD);
    return longest;
}

static int compare_times(const void *a, const void *b)
{
    long long first = *(const long long *)a, second = *(const long long *)b;

    return (first > second) - (first < second);
}

/* Values that do not compress, since gridrun would otherwise send fewer bytes than the peers. */
static void fill(double *values, size_t length)
{
    for (size_t i = 0; i < length; i++)
        values[i] = (drand48() - 0.5) * (double)lrand48();
}

static void measure(const char *name, int count, int repeats)
{
    size_t length = (size_t)count * size + 1;
    double *in = malloc(length * sizeof *in), *out = malloc(length * sizeof *out);
    long long times[REPEATS_MAX];

    srand48(rank);
    fill(in, length);
    fill(out, length);
    for (int i = 0; i < WARM_UPS; i++)
        time_once(name, in, out, count);
    for (int i = 0; i < repeats; i++)
        times[i] = time_once(name, in, out, count);
    qsort(times, repeats, sizeof *times, compare_times);
    long long median = times[repeats / 2];
    if (rank == 0)
        printf("%.2f\n", (double)median / 1e6);
    fflush(stdout);
    free(in);
    free(out);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int repeats = argc > 1 ? atoi(argv[1]) : 0;
    if (repeats < 1 || repeats > REPEATS_MAX)
        MPI_Abort(MPI_COMM_WORLD, 2);
    for (int i = 2; i < argc; i++) {
        char *bytes = argv[i], *name = strsep(&bytes, ",");
        measure(name, bytes ? atoi(bytes) / (int)sizeof(double) : 0, repeats);
    }
    alarm(FINALIZE_LIMIT_S); /* MPICH 4.0 over TCP often hangs here */
    return MPI_Finalize();
}
