/* The helper's end of a gridrun-pmix, which serves one world's ranks on this node. */
#ifndef GRAM_NODE_PMI_PMIX_RELAY_H
#define GRAM_NODE_PMI_PMIX_RELAY_H

#include "common/io/loop.h"
#include "common/util/error.h"
#include "common/util/strv.h"

#include <jansson.h>
#include <stdint.h>

struct pmix_settings {
    const char *name;          /* of the world; unique among all jobs and sites */
    const char *library;       /* see struct rank_page */
    const char *folder_prefix; /* of a new folder in memory, which the caller removes */
    const struct strv *ranks;  /* "RANK:APPNUM" */
    char *const *environment;  /* of the server */
    long size, node;
    bool crowded; /* the ranks outnumber the processors */
};

/* Handlers must not destroy the relay. */
struct pmix_handlers {
    /* With these variables the rank can start its MPI. */
    void (*ready)(void *context, uint32_t rank, const struct strv *variables);
    void (*finalized)(void *context, uint32_t rank);
    void (*aborted)(void *context, uint32_t rank, int code);
    /* As in struct pmi_handlers. */
    void (*fence)(void *context, json_t *puts);
    void (*failed)(void *context, const char *why);
};

/* Returns nullptr with `err` set on failure. */
struct pmix_relay *pmix_relay_start(struct event_base *loop, const struct pmix_settings *settings,
                                    const struct pmix_handlers *handlers, void *context,
                                    struct error *err);

/* Pass on what the nodes put; with `complete`, the fence has ended. */
void pmix_relay_hear(struct pmix_relay *relay, const json_t *puts, bool complete);

/* Act at once on all that the server has said. */
void pmix_relay_catch_up(struct pmix_relay *relay);

/* Ends the server. Accepts nullptr. */
void pmix_relay_destroy(struct pmix_relay *relay);

#endif
