/* A manager's connections: those that the agent passes on, those from sessions, and the links that
 * it opens to other sites. Each goes to the part that serves its role. */
#ifndef GRAM_MANAGER_DOOR_H
#define GRAM_MANAGER_DOOR_H

#include "gram/manager/context.h"

struct door *door_create(struct manager *manager);

/* Take a connection from a node helper that needs no authentication. */
void door_admit_helper(struct door *door, struct channel *connection);

/* The TCP port through which callers reach this manager. */
int door_port(const struct door *door);

/* A site that has no agent tells the others where to call it, and they take note. */
void door_announce(const struct door *door);
void door_hear_address(struct door *door, unsigned peer, const json_t *event);

/* Whether any HTTP/2 connection is open. The manager is woken when one closes. */
bool door_has_clients(const struct door *door);

/* The link to this member has changed. */
void door_review_link(struct door *door, unsigned peer);

/* Drops every connection. */
void door_destroy(struct door *door);

#endif
