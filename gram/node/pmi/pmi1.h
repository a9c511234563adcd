/* A PMI-1.1 server for the ranks of one MPI_COMM_WORLD on this node. */
#ifndef GRAM_NODE_PMI_PMI1_H
#define GRAM_NODE_PMI_PMI1_H

#include "common/io/loop.h"
#include "common/util/strv.h"

#include <jansson.h>

struct pmi_settings {
    const char *name;    /* of the key-value space */
    const char *mapping; /* PMI_process_mapping; if nullptr, MPICH compares the clients' places */
    long size;
    bool routed;  /* addresses are exchanged only among clients that have put RANK_MPI_KEY */
    bool carried; /* it serves the MPI beneath a carrier, which only gridrun's front may start */
};

/* Handlers must not destroy the server or a client. The first three get the server's context,
 * and the others the client's. */
struct pmi_handlers {
    /* The first client has sent PMI's init. */
    void (*began)(void *context);
    /* All the server's clients are in a barrier. The handler removes from `puts` what it sends
     * on. */
    void (*fence)(void *context, json_t *puts, bool last);
    /* The ranks' MPIs cannot work together in one job. */
    void (*refused)(void *context, const char *why);
    /* A client has asked to abort the job. */
    void (*aborted)(void *context, int code);
    /* The client's MPI has this name. */
    void (*named_mpi)(void *context, const char *name);
    /* The client's MPI needs PMIx. It waits for pmi_client_give_pmix(). */
    void (*wants_pmix)(void *context);
};

struct pmi_server *pmi_server_create(struct event_base *loop, const struct pmi_settings *settings,
                                     const struct pmi_handlers *handlers, void *context);

/* Publish what other ranks put; with `complete`, also let the clients out of their barrier. */
void pmi_server_hear(struct pmi_server *server, const json_t *puts, bool complete);

/* Destroys its clients too. Accepts nullptr. */
void pmi_server_destroy(struct pmi_server *server);

/* Take our end of a rank's socket. `place` names its node uniquely within the job, and is copied.
 * Add all clients before the loop runs again. */
struct pmi_client *pmi_client_create(struct pmi_server *server, int socket, long appnum,
                                     const char *place, void *context);

void pmi_client_give_pmix(struct pmi_client *client, const struct strv *variables);

/* Call when the rank has ended: serve its unread requests, and close. Returns whether it
 * finalized. */
bool pmi_client_end(struct pmi_client *client);

#endif
