/* resetting-relay PORT BYTES: relays loopback connections to PORT, and resets them all each time
 * that BYTES more have passed. It logs each reset with the count so far. */
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic long *passed;
static long period;

/* Each direction of a connection has a process of its own. */
static void relay(int from, int to, long round)
{
    static char block[65536];

    while (*passed / period == round) {
        if (poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, 10) == 0)
            continue;
        ssize_t got = read(from, block, sizeof block);
        if (got <= 0 || write(to, block, (size_t)got) != got) {
            shutdown(to, SHUT_WR);
            _exit(0);
        }
        long total = atomic_fetch_add(passed, got) + got;
        if (total / period != (total - got) / period)
            dprintf(STDOUT_FILENO, "reset after %ld\n", total);
    }
    setsockopt(from, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    /* This aborts the connection even while the other process is blocked on it. */
    (void)!connect(from, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    (void)!connect(to, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    _exit(0);
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (argc != 3 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0
        || listen(listener, 16) < 0
        || getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        return 1;
    dprintf(STDOUT_FILENO, "listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    address.sin_port = htons((uint16_t)atoi(argv[1]));
    period = atol(argv[2]);
    passed =
        mmap(nullptr, sizeof *passed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    signal(SIGCHLD, SIG_IGN);
    for (int client; (client = accept(listener, nullptr, nullptr)) >= 0;) {
        int server = socket(AF_INET, SOCK_STREAM, 0);
        long round = *passed / period;
        if (connect(server, (struct sockaddr *)&address, sizeof address) == 0) {
            if (fork() == 0)
                relay(client, server, round);
            if (fork() == 0)
                relay(server, client, round);
        }
        close(client);
        close(server);
    }
    return 1;
}
