/* A gateway's connections: those that the agent passes on, those from sessions, and the links that
 * it opens to other sites. Each goes to the part that serves its role. */
#ifndef GRAM_GATEWAY_CONNECTIONS_H
#define GRAM_GATEWAY_CONNECTIONS_H

#include "common/io/channel.h"
#include "gram/gateway/gateway_setup.h"
#include "protocol/event.h"
#include "transport/overlay/overlay.h"

/* A handler takes ownership of its stream or socket. */
struct connections_handlers {
    void (*owner_request)(void *context, struct channel *stream);
    void (*helper_request)(void *context, struct channel *stream);
    void (*rank_socket)(void *context, size_t slot, int socket);
    task_function *clients_changed;
    task_function *cancelled; /* by the site's administrator */
};

/* Takes the setup's listening sockets. `overlay` must last until connections_stop(). */
struct connections *connections_create(struct event_base *loop, const struct gateway_setup *setup,
                                       struct overlay *overlay,
                                       const struct connections_handlers *handlers, void *context);

/* Take a connection from a node helper that needs no authentication. */
void connections_admit_helper(struct connections *connections, struct channel *connection);

/* Dial the site `peer` at the address that it announced. */
void connections_hear_address(struct connections *connections, unsigned peer,
                              const struct event_address *address);

/* How many HTTP/2 connections are open. */
size_t connections_count_clients(const struct connections *connections);

/* Call when the link to `peer` has changed, so that its dialer can react. */
void connections_review_link(struct connections *connections, unsigned peer);

/* Close the listening sockets, and make no more connections. Call once. */
void connections_stop(struct connections *connections);

/* Close each HTTP/2 connection that has nothing left to send. */
void connections_close_idle(struct connections *connections);

/* Only after connections_stop(). Drops every connection. */
void connections_destroy(struct connections *connections);

#endif
