#include "common/io/address.h"

#include "common/util/text.h"
#include "common/util/units.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct address describe(const struct sockaddr_storage *raw)
{
    static const char mapped_prefix[] = "::ffff:";
    struct address address = {"?", 0};
    char port[8] = "";

    getnameinfo((const struct sockaddr *)raw, sizeof *raw, address.host, sizeof address.host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    address.port = (int)strtol(port, nullptr, 10);
    if (text_after(address.host, mapped_prefix))
        memmove(address.host, address.host + strlen(mapped_prefix),
                sizeof address.host - strlen(mapped_prefix));
    return address;
}

struct address address_of_socket(int socket)
{
    struct sockaddr_storage raw = {};

    getsockname(socket, (struct sockaddr *)&raw, &(socklen_t){sizeof raw});
    return describe(&raw);
}

struct address address_of_peer(int socket)
{
    struct sockaddr_storage raw = {};

    getpeername(socket, (struct sockaddr *)&raw, &(socklen_t){sizeof raw});
    return describe(&raw);
}

static int listen_on(const char *host, int port, struct error *err)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    char digits[16];

    snprintf(digits, sizeof digits, "%d", port);
    int status = getaddrinfo(host, digits, &hints, &found);
    if (status != 0)
        return error_set(err, "cannot listen on %s: %s", host, gai_strerror(status));
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){}, sizeof(int));
    }
    if (fd < 0 || bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        error_format(err, "cannot listen on %s, port %d: %m", host, port);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

int address_listen(const char *host, int port, struct error *err)
{
    int fd = listen_on(host ? host : "::", port, err);

    return fd < 0 && !host && errno == EAFNOSUPPORT ? listen_on("0.0.0.0", port, err) : fd;
}

/* Each job starts at another place in the range, so that few tries are needed. */
int address_listen_within(const char *host, const char *ports, struct error *err)
{
    struct port_range range = {};

    if (ports && port_range_parse(ports, &range, err) < 0)
        return -1;
    for (long count = range.last - range.first + 1, i = 0; i < count; i++) {
        int socket = address_listen(host, (int)(range.first + (getpid() + i) % count), err);
        if (socket >= 0)
            return socket;
    }
    return ports ? error_set(err, "no port in %s is free: %s; give the site a wider range of ports",
                             ports, err->text)
                 : -1;
}
