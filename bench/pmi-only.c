/* A rank that speaks PMI and no MPI: it publishes an address, fences, reads its neighbour's, and
 * holds for as many seconds as its argument says. Rank 0 prints the milliseconds that a fence takes
 * once all ranks have started, before the hold. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static FILE *server;

static long variable(const char *name)
{
    const char *text = getenv(name);

    return text ? strtol(text, nullptr, 10) : -1;
}

static const char *answer(void)
{
    static char line[1024];

    if (!fgets(line, sizeof line, server) || strstr(line, "rc=-1"))
        errx(1, "PMI failed");
    return line;
}

#define ASK(...) (dprintf(fileno(server), __VA_ARGS__), answer())

static double milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    long rank = variable("PMI_RANK"), size = variable("PMI_SIZE");

    if (argc != 2 || size < 1 || !(server = fdopen((int)variable("PMI_FD"), "r")))
        errx(2, "usage, under a launcher: pmi-only SECONDS");
    ASK("cmd=init pmi_version=1 pmi_subversion=1\n");
    ASK("cmd=barrier_in\n");
    double start = milliseconds();
    /* As long as one of UCX's addresses. */
    ASK("cmd=put kvsname=k key=address-%ld value=%0400ld\n", rank, rank);
    ASK("cmd=barrier_in\n");
    double took = milliseconds() - start;
    const char *value =
        strstr(ASK("cmd=get kvsname=k key=address-%ld\n", (rank + 1) % size), "value=");
    if (!value || strtol(value + strlen("value="), nullptr, 10) != (rank + 1) % size)
        errx(1, "rank %ld got a wrong address", rank);
    if (rank == 0 && (printf("%.1f\n", took) < 0 || fflush(stdout) != 0))
        return 1;
    sleep((unsigned)strtol(argv[1], nullptr, 10));
    ASK("cmd=finalize\n");
    return 0;
}
