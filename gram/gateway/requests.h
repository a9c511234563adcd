/* The requests that reach a gateway. The launcher's link ends here, and the rest go on to the
 * manager. */
#ifndef GRAM_GATEWAY_REQUESTS_H
#define GRAM_GATEWAY_REQUESTS_H

#include "common/io/http.h"
#include "protocol/plan.h"
#include "transport/overlay/link.h"

/* `launcher_link` must last for as long as requests are served. Answers to the owner count against
 * `cap`, which must outlive them. */
struct requests *requests_create(struct plan_name job, struct link *launcher_link,
                                 struct rate_cap *cap);

/* Each takes ownership of the stream. */
void requests_serve_owner(struct requests *requests, struct http *manager, struct channel *stream);
void requests_serve_helper(struct requests *requests, struct http *manager, struct channel *stream);

/* Send every helper a message in the manager's stead, taking the reference. */
void requests_tell_helpers(struct requests *requests, json_t *message);

/* Only after every request has ended. */
void requests_destroy(struct requests *requests);

#endif
