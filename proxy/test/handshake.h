/* A real TLS handshake over a socket pair, with both ends in this process. */
#ifndef PROXY_TEST_HANDSHAKE_H
#define PROXY_TEST_HANDSHAKE_H

#include "proxy/gsi.h"

struct meeting {
    const struct credential *user, *host;  /* with no user, the client shows no certificate */
    const char *host_name, *host_subject;  /* what the client expects; by default, 127.0.0.1 */
    const char *client_trust, *site_trust; /* by default, nullptr and "trust" */
};

struct outcome {
    bool connected, admitted;
    struct error refusal; /* the client's if it did not connect, else the site's */
    struct gsi_user user;
    char terms[128]; /* version, cipher, group, protocol, and whether it could be resumed */
};

struct outcome meet(struct meeting meeting);

#endif
