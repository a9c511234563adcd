/* What a gateway starts with. All of it stays the caller's, but for the sockets. */
#ifndef GRAM_GATEWAY_GATEWAY_SETUP_H
#define GRAM_GATEWAY_GATEWAY_SETUP_H

#include "protocol/submission.h"

struct gateway_setup {
    const struct submission *submission;
    const char *node_key;
    uint32_t incarnation; /* see overlay_create() */
    bool has_agent;       /* so calls come through the agent, and not to a port of our own */
    uint64_t rate;        /* see overlay_limit_rate() */
    /* For how many seconds the manager may be silent before the gateway fails the job. */
    double patience;

    int manager_socket, handover_socket; /* see gram/gateway_protocol.h */
    /* Listening. Without the first, which is -1 for a recovered job, no site is called either. */
    int registry_socket, api_socket;
};

#endif
