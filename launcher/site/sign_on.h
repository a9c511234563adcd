/* The user's proxy, as the coordinator shows it to the agents of a job's sites. */
#ifndef LAUNCHER_SITE_SIGN_ON_H
#define LAUNCHER_SITE_SIGN_ON_H

#include "proxy/credential.h"

#include <openssl/ssl.h>

/* Both pointers are nullptr if no site has an agent. */
struct sign_on {
    struct credential *credential;
    SSL_CTX *tls;
    struct error failure; /* why a recovered job has neither, or empty */
};

/* Load the user's proxy. Returns 0, or -1 with `err` set. */
int sign_on_load(struct sign_on *sign_on, struct error *err);

/* Leaves `failure` as it is. */
void sign_on_clear(struct sign_on *sign_on);

#endif
