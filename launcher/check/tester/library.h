/* The site's MPI, opened at run time, so that one build of the tester serves every site. It may
 * have MPICH's binary interface or Open MPI's, so no mpi.h is used. */
#ifndef LAUNCHER_CHECK_TESTER_LIBRARY_H
#define LAUNCHER_CHECK_TESTER_LIBRARY_H

#include <stddef.h>
#include <stdint.h>

/* MPICH's handles are ints and Open MPI's are pointers. Both are passed in a whole register or
 * stack slot. */
typedef intptr_t handle;

/* Where MPI puts a handle. See handle_in(). */
union held {
    int of_mpich;
    handle of_open_mpi;
};

/* Room for either's MPI_Status. See source_of() and tag_of(). */
struct status {
    alignas(size_t) int words[8];
};

#define DATA void *, int, handle
#define LIBRARY_FUNCTIONS(X)                                                                       \
    X(int, Accumulate, DATA, int, intptr_t, int, handle, handle, handle)                           \
    X(int, Allgather, DATA, DATA, handle)                                                          \
    X(int, Allreduce, void *, DATA, handle, handle)                                                \
    X(int, Alltoall, DATA, DATA, handle)                                                           \
    X(int, Barrier, handle)                                                                        \
    X(int, Bcast, DATA, int, handle)                                                               \
    X(int, Comm_free, union held *)                                                                \
    X(int, Comm_rank, handle, int *)                                                               \
    X(int, Comm_size, handle, int *)                                                               \
    X(int, Comm_split, handle, int, int, union held *)                                             \
    X(int, Finalize, void)                                                                         \
    X(int, Gather, DATA, DATA, int, handle)                                                        \
    X(int, Get_count, const struct status *, handle, int *)                                        \
    X(int, Get_library_version, char *, int *)                                                     \
    X(int, Init, int *, char ***)                                                                  \
    X(int, Irecv, DATA, int, int, handle, union held *)                                            \
    X(int, Isend, DATA, int, int, handle, union held *)                                            \
    X(int, Issend, DATA, int, int, handle, union held *)                                           \
    X(int, Probe, int, int, handle, struct status *)                                               \
    X(int, Put, DATA, int, intptr_t, int, handle, handle)                                          \
    X(int, Recv, DATA, int, int, handle, struct status *)                                          \
    X(int, Reduce, void *, DATA, handle, int, handle)                                              \
    X(int, Scan, void *, DATA, handle, handle)                                                     \
    X(int, Scatter, DATA, DATA, int, handle)                                                       \
    X(int, Send, DATA, int, int, handle)                                                           \
    X(int, Sendrecv, DATA, int, int, DATA, int, int, handle, struct status *)                      \
    X(int, Type_commit, union held *)                                                              \
    X(int, Type_free, union held *)                                                                \
    X(int, Type_vector, int, int, int, handle, union held *)                                       \
    X(int, Wait, union held *, struct status *)                                                    \
    X(int, Win_create, void *, intptr_t, int, handle, handle, union held *)                        \
    X(int, Win_fence, int, handle)                                                                 \
    X(int, Win_free, union held *)                                                                 \
    X(double, Wtime, void)

enum { ANY_TAG = -1, VERSION_TEXT_MAX = 8192 };

/* The functions that a program linked with MPI would call, preloaded wrappers included. */
extern struct library {
#define LIBRARY_MEMBER(type, name, ...) type (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-*) */
    LIBRARY_FUNCTIONS(LIBRARY_MEMBER)
    bool is_open_mpi;
    handle world, bytes, ints, unsigneds, doubles, sum, no_info;
    int any_source;
    struct status *no_status;
} mpi;

/* Open the MPI whose commands are first in PATH, or else the one that the loader finds, and fill in
 * `mpi`. Returns the library's path, or ends the process. */
const char *library_open(void);

/* In a carried job with --route tcp: fill in `mpi` from the carrier, leaving out the site's MPI and
 * the translation of its interface. */
void library_open_carrier(void);

handle handle_in(union held held);
int source_of(const struct status *status);
int tag_of(const struct status *status);

#endif
