/* A connection to a Unix socket on another host, through files in the folder that holds the socket.
 *
 * Login nodes that share a home may have no way to call each other: a firewall can lie between
 * them, and ssh may want a password. The folder is the one thing that they are sure to share. Each
 * end is a thread, so a file system that stalls holds up no event loop. */
#ifndef GRAM_SPOOL_TUNNEL_H
#define GRAM_SPOOL_TUNNEL_H

#include "common/util/error.h"

/* Connect each tunnel that appears in `folder` to the socket `name` there. Returns nullptr if the
 * host has no thread to spare. */
struct tunnel_server *tunnel_server_start(const char *folder, const char *name);

/* The socket's owner must have closed its connections. Waits until their last bytes are written.
 * Accepts nullptr. */
void tunnel_server_stop(struct tunnel_server *server);

/* Call the folder's server. `*socket` is the caller's to use and close; it ends if the other side
 * does, or falls silent. Returns nullptr with `err` set on failure. */
struct tunnel *tunnel_open(const char *folder, int *socket, struct error *err);

bool tunnel_is_answered(const struct tunnel *tunnel);

/* Close the socket from tunnel_open() first. Waits until the last bytes are written. Accepts
 * nullptr. */
void tunnel_destroy(struct tunnel *tunnel);

#endif
