/* For MPI programs that are a list of named cases. The arguments choose cases, and with none all
 * are run. Rank 0 prints "NAME ok" after each; a failed check aborts the job. */
#ifndef CASES_H
#define CASES_H

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof(array)[0]))
#define CHECK(condition) check_at(condition, #condition, __LINE__)
#define CASE(function) {#function, function}

enum { KIB = 1 << 10, MIB = 1 << 20 };

struct test_case {
    const char *name;
    void (*run)(void);
};

static int rank, size;

static inline void check_at(int holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d, line %d: %s does not hold\n", rank, line, text);
    MPI_Abort(WORLD, 1);
    abort();
}

static inline void *zeroed(size_t length)
{
    void *memory = calloc(length + 1, 1);

    CHECK(memory != nullptr);
    return memory;
}

/* Differs from place to place and from seed to seed, so that a misplaced piece shows. */
static inline unsigned char pattern_at(size_t offset, int seed)
{
    return (unsigned char)(((uint32_t)offset + (uint32_t)seed * 7919U) * 2654435761U >> 24);
}

static inline unsigned char *patterned(size_t length, int seed)
{
    unsigned char *bytes = zeroed(length);

    for (size_t i = 0; i < length; i++)
        bytes[i] = pattern_at(i, seed);
    return bytes;
}

static inline int has_pattern(const unsigned char *bytes, size_t length, int seed)
{
    for (size_t i = 0; i < length; i++)
        if (bytes[i] != pattern_at(i, seed))
            return 0;
    return 1;
}

static inline int bytes_in(const MPI_Status *status)
{
    int count;

    MPI_Get_count(status, MPI_BYTE, &count);
    return count;
}

/* Call `exchange` on all ranks once for each distance, which covers every ordered pair. */
static inline void for_all_pairs(void (*exchange)(int to, int from))
{
    for (int distance = 1; distance < size; distance++) {
        exchange((rank + distance) % size, (rank + size - distance) % size);
        MPI_Barrier(WORLD);
    }
}

/* Files in the working directory order events without MPI, which then makes no progress. */
static inline void raise_flag(const char *name)
{
    FILE *file = fopen(name, "w");

    CHECK(file && fclose(file) == 0);
}

static inline void await_flag(const char *name)
{
    for (int i = 0; unlink(name) != 0; i++) {
        CHECK(i < 60000);
        usleep(1000);
    }
}

static inline int run_cases(int argc, char **argv, int threads, const struct test_case *cases,
                            int count)
{
    int provided;

    MPI_Init_thread(&argc, &argv, threads, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(provided >= threads);
    for (int i = 0; i < count; i++) {
        int chosen = argc == 1;

        for (int k = 1; k < argc; k++)
            chosen |= strcmp(argv[k], cases[i].name) == 0;
        if (!chosen)
            continue;
        cases[i].run();
        MPI_Barrier(WORLD);
        if (rank == 0)
            printf("%s ok\n", cases[i].name);
        fflush(stdout);
    }
    return MPI_Finalize();
}

#endif
