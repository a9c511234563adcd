/* A node's connections to its head: one to the manager, and one to the gateway for each rank.
 *
 * Relaying ranks' frames through the helper would add two hops to every message, and the helper
 * would compete for a core with the ranks that spin waiting for it. So the helper authenticates a
 * connection for each rank and hands the bare socket over, and the rank holds no secret. Like the
 * site's own MPI traffic, its frames cross the site's LAN in clear. */
#ifndef GRAM_NODE_HEAD_CONNECTION_H
#define GRAM_NODE_HEAD_CONNECTION_H

#include "gram/node/node.h"
#include "transport/overlay/psk_connect.h"

/* Calls `handler` once, from the loop, with the connection to the manager. */
struct head *head_connect(struct node *node, psk_connect_handler *handler, void *context);

/* Connect each of the node's slots to the gateway, if the job routes MPI traffic. Wakes the node as
 * they connect, or fails the job. */
void head_connect_slots(struct head *head);
bool head_has_gateway_sockets(const struct head *head);

/* The socket of the node's slot at this position, now the caller's; -1 if the job does not route.
 */
int head_take_gateway_socket(struct head *head, size_t position);

void head_destroy(struct head *head);

#endif
