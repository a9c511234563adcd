/* One attempt to reach a job's manager through its agent, with a pre-shared key. */
#ifndef TRANSPORT_OVERLAY_PSK_CONNECT_H
#define TRANSPORT_OVERLAY_PSK_CONNECT_H

#include "common/io/channel.h"
#include "transport/overlay/psk.h"

struct psk_target {
    const char *host;
    int port;
    struct psk_caller caller;
    const char *key;
};

/* `channel` is authenticated and now the callee's; or it is nullptr, and `why` says why. The struct
 * psk_connect has been freed by then. */
typedef void psk_connect_handler(void *context, struct channel *channel, const char *why);

/* Takes at most a few seconds. */
struct psk_connect *psk_connect_start(struct event_base *loop, const struct psk_target *target,
                                      psk_connect_handler *handler, void *context);

/* Abandon a call whose handler has not run. Accepts nullptr. */
void psk_connect_cancel(struct psk_connect *call);

#endif
