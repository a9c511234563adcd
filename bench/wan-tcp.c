/* wan-tcp listen|ADDRESS SECONDS WARM-UP-SECONDS: wan-mpi's stream, over one plain TCP connection.
 * The side that connects receives, and prints the rate. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PORT = 5002 };

static char data[1 << 18];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void serve(int listener, const struct sockaddr_in *address)
{
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) < 0
        || listen(listener, 1) < 0)
        err(1, "listen");
    fputs("listening\n", stderr);
    for (int peer = accept(listener, nullptr, nullptr);
         send(peer, data, sizeof data, MSG_NOSIGNAL) > 0;)
        continue;
}

static void measure(int peer, double seconds, double warm_up)
{
    double warm_at = now() + warm_up, all = 0, counted = 0;

    while (now() < warm_at + seconds) {
        ssize_t got = read(peer, data, sizeof data);
        if (got <= 0)
            errx(1, "the connection ended early");
        all += (double)got;
        if (now() >= warm_at)
            counted += (double)got;
    }
    printf("rate 0 %.3f %.0f\n", counted / (now() - warm_at) / 1e6, all);
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    int peer = socket(AF_INET, SOCK_STREAM, 0);

    if (argc != 4)
        errx(2, "usage: wan-tcp listen|ADDRESS SECONDS WARM-UP-SECONDS");
    if (strcmp(argv[1], "listen") == 0)
        serve(peer, &address);
    else if (inet_pton(AF_INET, argv[1], &address.sin_addr) == 1
             && connect(peer, (struct sockaddr *)&address, sizeof address) == 0)
        measure(peer, atof(argv[2]), atof(argv[3]));
    else
        err(1, "cannot connect to %s", argv[1]);
    return 0;
}
