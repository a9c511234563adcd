/* with-round-trip MICROSECONDS[,KIB] PROGRAM [ARG...]: run a rank with a copy of its job's layout
 * in which the sites are that far apart, as they cannot be on one machine. With KIB, even ranks
 * find that a site can send that much a second, and odd ones find ten thousand times as much. */
#include "../../transport/gateway/rank_contract.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static union {
        struct rank_layout layout;
        char bytes[4096];
    } copy;
    const char *variable = getenv(RANK_LAYOUT_VARIABLE);

    if (argc < 3 || !variable)
        return 2;
    int inherited = atoi(variable), fd = memfd_create("layout", 0);
    ssize_t size = pread(inherited, &copy, sizeof copy, 0);
    copy.layout.round_trip_us = (uint32_t)atoi(argv[1]);
    const char *rate = strchr(argv[1], ','), *rank = getenv("PMI_RANK");
    if (rate && rank)
        copy.layout.wan_rate = (uint32_t)atoi(rate + 1) * (atoi(rank) % 2 ? 10000 : 1);
    if (size > 0 && write(fd, &copy, size) == size && dup2(fd, inherited) >= 0)
        execv(argv[2], argv + 2);
    perror("with-round-trip");
    return 1;
}
