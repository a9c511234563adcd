/* A channel over a socket or a pipe, plain or with TLS. */
#ifndef COMMON_IO_SOCKET_CHANNEL_H
#define COMMON_IO_SOCKET_CHANNEL_H

#include "common/io/channel.h"

#include <openssl/ssl.h>

/* Takes `fd`, and `tls` unless that is nullptr. `tls` must be in its connect or accept state.
 * Output waits for the handshake, whose end is announced to the `readable` handler. */
struct channel *socket_channel_open(struct event_base *loop, int fd, SSL *tls);

/* The same for a connection that is yet to be made. The caller sets the time limit. */
struct channel *socket_channel_dial(struct event_base *loop, const char *host, int port, SSL *tls);

/* Takes a descriptor for each direction; `input` may be -1. channel_end() closes `output`. */
struct channel *socket_channel_open_pipes(struct event_base *loop, int input, int output);

/* Takes a socket to a child process, which is ended and reaped when the channel is destroyed. The
 * child's process group is ended too only if the child has not yet sent anything: an ssh that has
 * logged in may have left a shared connection, whose ProxyJump is in that group. A child that has
 * sent something is left to end by itself after an orderly close: that ssh may be the shared
 * connection. `socket` and `process` may be -1, for a child that did not start. */
struct channel *socket_channel_open_process(struct event_base *loop, int socket, pid_t process);

/* Whether the socket is connected. */
bool socket_channel_is_connected(const struct channel *channel);

/* Whether it is connected, and any TLS handshake has finished. */
bool socket_channel_is_established(const struct channel *channel);

/* The descriptor, for queries such as those of common/io/tcp.h. -1 if the channel is of another
 * kind, or is not connected. */
int socket_channel_fd(const struct channel *channel);

/* The seconds for which the input that was read last had waited at this host. 0 unless the channel
 * has TLS, and tcp_stamp_arrivals() was called on it. */
double socket_channel_input_age(const struct channel *channel);

/* nullptr on a plain socket channel. */
SSL *socket_channel_tls(const struct channel *channel);

/* Destroy the channel and return its socket, still open. For a handshake that served only to
 * authenticate: neither side may send anything else until both have done this. */
int socket_channel_unwrap(struct channel *channel);

#endif
