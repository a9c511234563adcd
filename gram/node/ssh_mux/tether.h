/* A tether keeps one ssh session to one node open between an account's jobs.
 *
 *   job managers --- tether --- ssh === sshd --- standby --- a helper for each job
 *
 * OpenSSH's own sharing would still cost each job and node a client, a login shell, and a helper
 * that must load OpenSSL. The standby has done all that, and only forks.
 *
 * All of them speak frames of JSON. Between tether and standby a frame's number says which job it
 * is about. A tether that closes a manager's connection before TETHER_STARTED has found its session
 * to be stale, and has given up its socket's name: the manager should ask again. */
#ifndef GRAM_NODE_SSH_MUX_TETHER_H
#define GRAM_NODE_SSH_MUX_TETHER_H

#include "common/util/schema.h"

/* gridrun-node --tether SOCKET-NAME IDLE-SECONDS SSH-COMMAND..., in the socket's folder. */
#define TETHER_OPTION "--tether"
enum { TETHER_LISTENER_FD = 3, TETHER_FIRST_CLIENT_FD };

/* gridrun-node --standby. It writes the greeting first, since a login shell may have printed. */
#define STANDBY_OPTION "--standby"
#define STANDBY_GREETING "\ngridrun-node is standing by\n"

enum tether_frame {
    TETHER_START,    /* toward the node: a node config */
    TETHER_STOP,     /* toward the node: the manager has gone */
    TETHER_BEAT,     /* toward the node: the head is still there */
    TETHER_STARTED,  /* back: the helper runs */
    TETHER_ENDED,    /* back: it no longer does, or never will; a struct tether_ended */
    TETHER_OUTDATED, /* back: gridrun was installed anew on the node, so nothing was started */
};

struct tether_ended {
    const char *why; /* nullptr unless it failed */
};
extern const struct schema tether_ended_schema;

enum { TETHER_BEAT_SECONDS = 60 };

/* Takes the arguments after the option, and returns the exit status. */
int tether_run(char **arguments);

#endif
