/* What the kernel knows of a TCP connection. Both accept any descriptor, and -1. */
#ifndef TRANSPORT_TCP_H
#define TRANSPORT_TCP_H

#include <stdbool.h>
#include <stddef.h>

/* In microseconds; 0 if unknown. */
unsigned tcp_round_trip(int socket);

/* Whether it would send `size` more bytes without waiting for an acknowledgement. */
bool tcp_sends_at_once(int socket, size_t size);

#endif
