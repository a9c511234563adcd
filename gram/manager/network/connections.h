/* A manager's connections: those that the agent passes on, those from sessions, and the links that
 * it opens to other sites. Each goes to the part that serves its role. */
#ifndef GRAM_MANAGER_NETWORK_CONNECTIONS_H
#define GRAM_MANAGER_NETWORK_CONNECTIONS_H

#include "common/io/channel.h"
#include "gram/manager/site_job.h"
#include "transport/overlay/overlay.h"

/* Each handler takes ownership of its stream or socket. */
struct connections_handlers {
    void (*owner_request)(void *context, struct channel *stream);
    void (*helper_request)(void *context, struct channel *stream);
    void (*rank_socket)(void *context, size_t slot, int socket);
};

struct connections *connections_create(struct site_job *job, struct overlay *overlay,
                                       const struct connections_handlers *handlers, void *context);

/* Take a connection from a node helper that needs no authentication. */
void connections_admit_helper(struct connections *connections, struct channel *connection);

/* The TCP port through which callers reach this manager. */
int connections_port(const struct connections *connections);

/* If this site has no agent, broadcast the address at which other sites can call its manager. */
void connections_announce(const struct connections *connections);

/* Dial the site `peer` at the address that it announced. */
void connections_hear_address(struct connections *connections, unsigned peer,
                              const struct event_address *address);

/* Whether any HTTP/2 connection is open. The manager is woken when one closes. */
bool connections_has_clients(const struct connections *connections);

/* Call when the link to `peer` has changed, so that its dialer can react. */
void connections_review_link(struct connections *connections, unsigned peer);

/* Drops every connection. */
void connections_destroy(struct connections *connections);

#endif
