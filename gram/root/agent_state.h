/* What the gatekeeper loads at start and on SIGHUP, and each connection's processes inherit. */
#ifndef GRAM_ROOT_AGENT_STATE_H
#define GRAM_ROOT_AGENT_STATE_H

#include "gram/config.h"

#include <openssl/ssl.h>
#include <sys/types.h>

struct agent_state {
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
struct agent_state *agent_state_load(const char *config_path, struct error *err);

/* Make the spool's folders, and check that nobody else can change them. */
int agent_state_prepare_spool(const struct agent_state *agent, struct error *err);

/* Accepts NULL. */
void agent_state_destroy(struct agent_state *agent);

#endif
