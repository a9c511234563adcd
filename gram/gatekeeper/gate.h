/* What the gatekeeper loads at start and on SIGHUP, and each connection's processes inherit. */
#ifndef GRAM_GATEKEEPER_GATE_H
#define GRAM_GATEKEEPER_GATE_H

#include "gram/config.h"

#include <openssl/ssl.h>
#include <sys/types.h>

struct gate {
    struct agent_config *config;
    SSL_CTX *tls;
    char *host_subject;
    char *registry; /* the folder of sockets through which links reach job managers */
    char *accounts; /* the parent of each account's part of the spool */
    char *program;  /* gridagent itself, which sessions execute afresh */
    uid_t service_uid;
    gid_t service_gid;
    int port; /* set by the listener */
};

/* Read and check the settings, the host credential and the accounts. Changes nothing.
 * Returns NULL with `err` set on failure. */
struct gate *gate_load(const char *config_path, struct error *err);

/* Make the spool's folders, and check that nobody else can change them. */
int gate_prepare_spool(const struct gate *gate, struct error *err);

/* Accepts NULL. */
void gate_destroy(struct gate *gate);

#endif
