/* One MPI_COMM_WORLD as this node serves it: its layout, its PMI servers, and its fences.
 *
 * In a direct world the program's MPI holds all ranks. In a carried one the carrier does, and the
 * program's MPI is started with a second world, of this site's ranks. The program's MPI is served
 * by PMI-1, or by PMIx if it asks for that.
 *
 * While the mode is undecided, no server reads the ranks' sockets. The first request on each is
 * only looked at, for the MPI that it names. */
#ifndef GRAM_NODE_PMI_WORLD_H
#define GRAM_NODE_PMI_WORLD_H

#include "gram/node/node.h"
#include "gram/node/pmi/pmi1.h"
#include "protocol/plan.h"
#include "transport/gateway/rank_contract.h"

/* The whole world, or this site's part of it. */
struct world_scope {
    struct node_world *world;
    bool at_site, is_last_fence;
    bool is_pmix_fence; /* the rank library's barriers use PMI-1 even beside a PMIx server */
    uint32_t size;
    char *name;
    struct pmi_server *pmi;
};

/* A rank. Its owner fills in the first group before node_world_join(). */
struct world_member {
    struct node_world *world;
    uint32_t rank; /* in the whole world */
    const struct node_program *program;
    const struct strv *environment;
    struct rank_page *page;
    void (*aborted)(void *context, int code);
    void *context;

    uint32_t site_rank;
    uint32_t own_rank;              /* in the world of the program's MPI */
    int own_socket, carrier_socket; /* the helper's ends, until clients take them; else -1 */
    struct task *watcher;           /* of `own_socket`, while the mode is undecided */
    struct pmi_client *own, *carrier;
    struct strv pmix_variables;
    bool wants_pmix, has_finalized;
};

struct node_world {
    struct node *node;
    uint32_t first, size;
    enum mpi_mode mode; /* MPI_MODE_AUTO while it is undecided */
    bool routed, crowded;
    long local_size;
    struct rank_layout *layout; /* nullptr, and the job failed, if it could not be made */
    int layout_fd;
    struct world_scope whole, site, *own; /* `own` is the one that serves the program's MPI */
    struct world_member **members;
    size_t member_count, running;
    struct pmix_relay *pmix;
};

/* `world` must not move afterwards. */
void node_world_init(struct node_world *world, struct node *node,
                     const struct world_layout *description);

/* Add a rank, which must not move, and give its ends of its sockets; `*carrier` is set only in a
 * world that may be carried. Add all before the loop runs again. Returns 0, or -1 with errno set.
 */
int node_world_join(struct world_member *member, int *own, int *carrier);

/* Give an undecided world its mode. */
void node_world_decide(struct node_world *world, bool carried);

/* Call when the rank has ended. Returns whether it finalized MPI. */
bool node_world_leave(struct world_member *member);

/* A fence message from the manager, which may be for another world. */
void node_world_hear(struct node_world *world, const struct node_fence *message);

void node_world_clear(struct node_world *world);

#endif
