/* The kernel's side of a TCP connection. All these accept any descriptor, and -1. */
#ifndef COMMON_IO_TCP_H
#define COMMON_IO_TCP_H

#include <stddef.h>
#include <stdint.h>

/* All zeros if the descriptor is not TCP's. */
struct tcp_state {
    double least_round_trip, round_trip; /* seconds; the second is a moving average */
    size_t window;                       /* the bytes that it sends in a round trip, at most */
    size_t room;     /* the bytes that it would send now, without waiting for an acknowledgement */
    bool is_opening; /* slow start still doubles the window */
    uint64_t acknowledged_bytes;
    uint32_t segments, repeated_segments; /* sent so far */
};

struct tcp_state tcp_ask(int socket);

/* Have the socket refuse writes while about this much is unsent. */
void tcp_limit_backlog(int socket, int bytes);

/* Have the kernel note when each packet arrives. */
void tcp_stamp_arrivals(int socket);

#endif
