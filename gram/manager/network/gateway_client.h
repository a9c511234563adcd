/* The manager's side of its gateway: see gram/gateway_protocol.h. */
#ifndef GRAM_MANAGER_NETWORK_GATEWAY_CLIENT_H
#define GRAM_MANAGER_NETWORK_GATEWAY_CLIENT_H

#include "common/io/channel.h"
#include "gram/manager/site_job.h"

struct gateway_client_handlers {
    /* An event of another member. */
    void (*heard)(void *context, unsigned origin, const char *data, size_t size);
    /* These two take ownership of the stream. */
    void (*owner_request)(void *context, struct channel *stream);
    void (*helper_request)(void *context, struct channel *stream);
    task_function *cancelled;
    task_function *lost; /* the gateway has gone, and every connection with it */
};

/* Takes the job's sockets to the gateway. Keeps `job->network` up to date, and wakes the job when
 * that changes. What is sent to a gateway that has gone is dropped. */
struct gateway_client *gateway_client_create(struct site_job *job,
                                             const struct gateway_client_handlers *handlers,
                                             void *context);

/* Broadcast an event to the other members. */
void gateway_client_broadcast(struct gateway_client *client, const char *text, size_t size);

/* Send a MESSAGE(), taking the reference. */
void gateway_client_tell(struct gateway_client *client, json_t *message);

/* Give the gateway a local helper's socket. `slot` may be GATEWAY_LOCAL_HELPER. */
void gateway_client_hand_over(struct gateway_client *client, uint32_t slot, int socket);

/* Ask what the site has sent to the others. Returns nullptr until the answer has come, which wakes
 * the job. The answer is empty if the gateway has gone, and stays the client's. */
const struct event_done *gateway_client_tally(struct gateway_client *client);

/* This tells the gateway to end. */
void gateway_client_destroy(struct gateway_client *client);

#endif
