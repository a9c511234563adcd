/* The kernel's side of a TCP connection. All these accept any descriptor, and -1. */
#ifndef COMMON_IO_TCP_H
#define COMMON_IO_TCP_H

#include <stdbool.h>
#include <stddef.h>

/* The round-trip time, in microseconds; 0 if unknown. */
unsigned tcp_round_trip(int socket);

/* The congestion window, in bytes; 0 if unknown. */
size_t tcp_window(int socket);

/* Have the socket refuse writes while about this much is unsent. */
void tcp_limit_backlog(int socket, int bytes);

/* Whether the socket would send `size` more bytes without waiting for an acknowledgement. */
bool tcp_sends_at_once(int socket, size_t size);

#endif
