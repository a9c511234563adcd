/* One attempt to reach a job's manager through its agent, with a pre-shared key. */
#ifndef TRANSPORT_CALL_H
#define TRANSPORT_CALL_H

#include "common/channel.h"
#include "transport/psk.h"

struct call_target {
    const char *host;
    int port;
    struct psk_caller caller;
    const char *key;
};

/* `wire` is authenticated and now the callee's; or it is NULL, and `why` says why. The call has
 * ended by then, and must not be used. */
typedef void call_handler(void *context, struct channel *wire, const char *why);

/* Takes at most a few seconds. */
struct call *call_start(struct event_base *loop, const struct call_target *target,
                        call_handler *handler, void *context);

/* Abandon a call whose handler has not run. Accepts NULL. */
void call_cancel(struct call *call);

#endif
