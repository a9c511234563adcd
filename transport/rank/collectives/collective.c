#include "transport/rank/collectives/collective.h"

#include "transport/rank/collectives/operations.h"
#include "transport/rank/files/remote_file.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/ucx/pace.h"

static _Atomic bool started;
/* How many calls of MPI_Comm_free this thread is in. Their callbacks may run collectives. */
static thread_local unsigned frees_under_way;

void collective_start(void)
{
    library_bind();
    site_map_start();
    private_comm_start();
    call_start();
    started = true;
}

/* Returns false to leave the call to MPICH. That includes a call with invalid arguments, which
 * MPICH then refuses in its own words, before it sends anything. */
static bool serve(const struct collective *operation, MPI_Comm comm, struct collective_call *call,
                  int *result)
{
    int is_inter;

    if (comm == MPI_COMM_NULL)
        return false;
    *result = mpi.Comm_test_inter(comm, &is_inter);
    if (*result != MPI_SUCCESS)
        return true;
    if (is_inter || !(call->topology = site_map_of(comm)) || !call_check(call, operation))
        return false;
    struct pipeline pipeline = {.channel = private_comm_open(comm, call->topology)};
    *result = operation->run(call, &pipeline);
    if (pipeline.wan_rate && !frees_under_way)
        site_map_set_rate(comm, pipeline.wan_rate);
    return true;
}

/* A later communicator may get this one's handle, and so its site map, on some ranks only. It must
 * not inherit the agreed rate there. */
static int free_comm(MPI_Comm *comm, int (*real)(MPI_Comm *))
{
    if (started && comm)
        site_map_set_rate(*comm, 0);
    frees_under_way++;
    int result = real(comm);
    frees_under_way--;
    return result;
}

ENTRY(Comm_free, (MPI_Comm * comm), (comm))
{
    return free_comm(comm, ENTRY_REAL(Comm_free));
}

ENTRY(Comm_disconnect, (MPI_Comm * comm), (comm))
{
    return free_comm(comm, ENTRY_REAL(Comm_disconnect));
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define COLLECTIVE(name, operation, parameters, arguments, ...)                                    \
    ENTRY(name, parameters, arguments)                                                             \
    {                                                                                              \
        remote_release();                                                                          \
        enum pace_call outer = pace_begin_call(PACE_WAITING);                                      \
        int result;                                                                                \
        if (!started                                                                               \
            || !serve(&operation, (MPI_Comm)comm, &(struct collective_call){__VA_ARGS__},          \
                      &result))                                                                    \
            result = ENTRY_REAL(name) arguments;                                                   \
        pace_end_call(outer);                                                                      \
        remote_acquire();                                                                          \
        return result;                                                                             \
    }

#define EQUAL(buffer_, count_, type_)                                                              \
    {.buffer = buffer_, .count = count_, .type = (MPI_Datatype)type_}

#define VARYING(buffer_, counts_, displacements_, type_)                                           \
    {.buffer = buffer_,                                                                            \
     .counts = counts_,                                                                            \
     .displacements = displacements_,                                                              \
     .type = (MPI_Datatype)type_,                                                                  \
     .varies = true,                                                                               \
     .wide = sizeof *counts_ > sizeof(int)}
/* NOLINTEND(bugprone-macro-parentheses) */

COLLECTIVE(Barrier, operation_barrier, (any_handle comm), (comm), .root = 0)

#define NAME(name) name
#define COUNT int
#define OFFSET int
#include "transport/rank/collectives/signatures.h"

#define NAME(name) name##_c
#define COUNT MPI_Count
#define OFFSET MPI_Aint
#include "transport/rank/collectives/signatures.h" /* NOLINT(readability-duplicate-include) */
