/* The ping-pong that pingpong-mpi.c and pingpong-tcp.c both run, so that they measure alike.
 *
 * A case is "BYTES,ROUNDS,PAUSE": that many round trips, each after PAUSE seconds of silence. A
 * case with no pause warms up first. For each case, the side that serves prints the median one-way
 * time in microseconds, and the percentage of a core that the other side used. */
#ifndef BENCH_PINGPONG_H
#define BENCH_PINGPONG_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* The including file supplies these. */
static void send_bytes(const void *data, int size);
static void receive_bytes(void *data, int size);

struct test_case {
    int bytes, rounds, pause;
};

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

static int warm_up_rounds(struct test_case test)
{
    return test.pause ? 0 : test.rounds / 2 + 1;
}

static void serve(struct test_case test, char *data)
{
    double *times = calloc(test.rounds, sizeof *times), load;

    if (!times)
        err(1, "calloc");
    for (int round = -warm_up_rounds(test); round < test.rounds; round++) {
        if (test.pause)
            sleep(test.pause);
        double start = seconds(CLOCK_MONOTONIC);
        send_bytes(data, test.bytes);
        receive_bytes(data, test.bytes);
        if (round >= 0)
            times[round] = seconds(CLOCK_MONOTONIC) - start;
    }
    receive_bytes(&load, sizeof load);
    qsort(times, test.rounds, sizeof *times, compare_doubles);
    printf("%.3f %.2f\n", times[test.rounds / 2] / 2 * 1e6, load * 100);
    fflush(stdout);
    free(times);
}

static void answer(struct test_case test, char *data)
{
    double start = seconds(CLOCK_MONOTONIC), used = seconds(CLOCK_PROCESS_CPUTIME_ID);

    for (int round = -warm_up_rounds(test); round < test.rounds; round++) {
        receive_bytes(data, test.bytes);
        send_bytes(data, test.bytes);
    }
    double load = (seconds(CLOCK_PROCESS_CPUTIME_ID) - used) / (seconds(CLOCK_MONOTONIC) - start);
    send_bytes(&load, sizeof load);
}

/* `cases` ends with nullptr. */
static void run_cases(char **cases, bool serving)
{
    for (; *cases; cases++) {
        struct test_case test;
        char *data;

        if (sscanf(*cases, "%d,%d,%d", &test.bytes, &test.rounds, &test.pause) != 3
            || test.bytes < 1 || test.rounds < 1 || test.pause < 0)
            errx(2, "'%s' is not BYTES,ROUNDS,PAUSE", *cases);
        if (!(data = malloc(test.bytes)))
            err(1, "malloc");
        arc4random_buf(data, test.bytes);
        if (serving)
            serve(test, data);
        else
            answer(test, data);
        free(data);
    }
}

#endif
