/* TCP addresses: listening on one, and naming a socket's two ends. */
#ifndef COMMON_IO_ADDRESS_H
#define COMMON_IO_ADDRESS_H

#include "common/util/error.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* `host` is numeric, never a name. An IPv4 peer of an IPv6 socket is shown as IPv4. */
struct address {
    char host[INET6_ADDRSTRLEN];
    int port;
};

struct address address_of_socket(int socket);
struct address address_of_peer(int socket);

/* A non-blocking socket that listens on `host`, or if that is nullptr on every address, IPv4 and
 * IPv6. Port 0 is any free one. Returns -1 with `err` set on failure. */
int address_listen(const char *host, int port, struct error *err);

/* The same at any free port of a range, which port_range_parse() reads. nullptr is any port. */
int address_listen_within(const char *host, const char *ports, struct error *err);

#endif
