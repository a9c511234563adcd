/* What the listener loads at start and on SIGHUP, and each connection's processes inherit. */
#ifndef GRAM_ROOT_AGENT_STATE_H
#define GRAM_ROOT_AGENT_STATE_H

#include "gram/config.h"

#include <sys/types.h>

struct agent_state {
    struct agent_config *config;
    int preauth; /* the socket to the preauth server: see gram/root/preauth_client.h */
    char *host_subject;
    char *registry; /* the folder of sockets through which links reach job managers */
    char *accounts; /* the parent of each account's part of the spool */
    char *preauth_program, *session_program;
    bool logs_times;
    uid_t service_uid;
    gid_t service_gid;
    int port; /* set by the listener */
};

/* Read and check the settings and the accounts, and start the preauth server, which checks the host
 * credential. Changes no file. Returns nullptr with `err` set on failure. */
struct agent_state *agent_state_load(const char *config_path, bool logs_times, struct error *err);

/* Make the spool's folders, and check that nobody else can change them. */
int agent_state_prepare_spool(const struct agent_state *agent, struct error *err);

/* Accepts nullptr. */
void agent_state_destroy(struct agent_state *agent);

#endif
