/* MPI's UCX context: whose creation activates this library. Contexts of other users of UCX in the
 * process, and all that is made from them, are passed through untouched. */
#ifndef TRANSPORT_RANK_UCX_MPI_CONTEXT_H
#define TRANSPORT_RANK_UCX_MPI_CONTEXT_H

#include "transport/rank/ucx/ucx_symbols.h"

enum { CONTEXT_VERSION_SIZE = 24 };

/* How a rank started MPI. One that looks functions up in MPI's own library, as Python's ctypes
 * does, bypasses all of this library's MPI functions, and is START_UNSEEN. */
enum context_start { START_UNSEEN, START_SESSION, START_INIT };

/* PMI keys, in a job with several sites. A rank puts the first unless it is START_INIT, and the
 * second if it is START_UNSEEN. */
#define CONTEXT_NO_INIT_KEY "gridrun-no-init"
#define CONTEXT_UNSEEN_KEY "gridrun-unseen"

struct mpi_context {
    ucp_context_h handle; /* nullptr unless MPI is running under gridrun */
    size_t request_size;  /* of the part of a request that MPI uses */
    ucp_request_init_callback_t request_init;
    char version[CONTEXT_VERSION_SIZE]; /* MPICH's, as "4.0.2"; padded with zeros */
    bool has_own_shared_memory;         /* MPICH was built to serve a node's ranks without UCX */
    bool shares_node;                   /* with ranks that it reaches through shared memory */
    bool hides_traffic;                 /* has_own_shared_memory && shares_node */
    bool one_thread;                    /* known to be below MPI_THREAD_MULTIPLE */
    bool paced;                         /* ranks give up their cores while they wait */
    enum context_start start;
    bool some_are_unseen; /* some rank of the job is START_UNSEEN; known after MPI_Init */
};

extern struct mpi_context mpi_context;

/* Whether `code` is part of the running MPI's library. Slow. */
bool context_owns(const void *code);

/* Forget the context, when MPI has finished with it. */
void context_end(void);

#endif
