/* pingpong-tcp listen|ADDRESS CASE...: over one plain TCP connection. See pingpong.h. */
#include "pingpong.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>

enum { PORT = 5001 };

static int peer;

static void send_bytes(const void *data, int size)
{
    if (send(peer, data, size, 0) != size)
        err(1, "send");
}

static void receive_bytes(void *data, int size)
{
    if (recv(peer, data, size, MSG_WAITALL) != size)
        errx(1, "the connection ended early");
}

static int accept_one(int listener, const struct sockaddr_in *address)
{
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) < 0
        || listen(listener, 1) < 0)
        err(1, "listen");
    fputs("listening\n", stderr);
    return accept(listener, nullptr, nullptr);
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};

    if (argc < 3)
        errx(2, "usage: pingpong-tcp listen|ADDRESS CASE...");
    bool listening = strcmp(argv[1], "listen") == 0;

    if ((peer = socket(AF_INET, SOCK_STREAM, 0)) < 0)
        err(1, "socket");
    if (listening)
        peer = accept_one(peer, &address);
    else if (inet_pton(AF_INET, argv[1], &address.sin_addr) != 1
             || connect(peer, (struct sockaddr *)&address, sizeof address) < 0)
        err(1, "cannot connect to %s", argv[1]);
    if (setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0)
        err(1, "no connection");
    run_cases(argv + 2, !listening);
    return 0;
}
