/* The site's MPICH, opened at run time, so that one build of the tester serves every site. */
#ifndef LAUNCHER_CHECK_TESTER_LIBRARY_H
#define LAUNCHER_CHECK_TESTER_LIBRARY_H

#include <mpi.h>

#define LIBRARY_FUNCTIONS(X)                                                                       \
    X(Accumulate)                                                                                  \
    X(Allgather)                                                                                   \
    X(Allreduce)                                                                                   \
    X(Alltoall)                                                                                    \
    X(Barrier)                                                                                     \
    X(Bcast)                                                                                       \
    X(Comm_free)                                                                                   \
    X(Comm_rank)                                                                                   \
    X(Comm_size)                                                                                   \
    X(Comm_split)                                                                                  \
    X(Finalize)                                                                                    \
    X(Gather)                                                                                      \
    X(Get_count)                                                                                   \
    X(Get_library_version)                                                                         \
    X(Init)                                                                                        \
    X(Irecv)                                                                                       \
    X(Isend)                                                                                       \
    X(Issend)                                                                                      \
    X(Probe)                                                                                       \
    X(Put)                                                                                         \
    X(Recv)                                                                                        \
    X(Reduce)                                                                                      \
    X(Scan)                                                                                        \
    X(Scatter)                                                                                     \
    X(Send)                                                                                        \
    X(Sendrecv)                                                                                    \
    X(Type_commit)                                                                                 \
    X(Type_free)                                                                                   \
    X(Type_vector)                                                                                 \
    X(Wait)                                                                                        \
    X(Win_create)                                                                                  \
    X(Win_fence)                                                                                   \
    X(Win_free)                                                                                    \
    X(Wtime)

/* The functions that a program linked with MPI would call, preloaded wrappers included. */
extern struct library {
#define LIBRARY_MEMBER(name) __typeof__(&MPI_##name) name; /* NOLINT(bugprone-macro-*) */
    LIBRARY_FUNCTIONS(LIBRARY_MEMBER)
} mpi;

/* Open the MPICH whose mpichversion is first in PATH, or else the one that the loader finds, and
 * fill in `mpi`. Returns the library's path, or ends the process. */
const char *library_open(void);

#endif
