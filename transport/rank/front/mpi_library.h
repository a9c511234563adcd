/* The MPI library that this process has loaded. */
#ifndef TRANSPORT_RANK_FRONT_MPI_LIBRARY_H
#define TRANSPORT_RANK_FRONT_MPI_LIBRARY_H

#include <mpi.h>
#include <stdint.h>

/* The definition of `symbol` that this library hides, or nullptr. Finds an MPI of any name, also
 * one that was opened with RTLD_LOCAL. The lookup is slow, so keep its result. */
void *library_find(const char *symbol);

/* The same, but ends the process if there is none. */
void *library_require(const char *symbol);

/* The library's own PMPI_`name`, looked up at each use, so for rare calls only. */
#define LIBRARY_CALL(name) ((typeof(&PMPI_##name))library_require("PMPI_" #name))

bool library_has_mpich_abi(void);

/* A predefined handle in this library's ABI, given its value in MPICH's and in the standard one,
 * and the name of Open MPI's object. */
intptr_t library_handle(int of_mpich, intptr_t standard, const char *of_open_mpi);
#define LIBRARY_WORLD library_handle(MPI_COMM_WORLD, 0x101, "ompi_mpi_comm_world")

/* An error code of `class`, whose string holds up to some 240 bytes of
 * `text`. */
int library_make_error(int class, const char *function, const char *text);

#define LIBRARY_FUNCTIONS(X)                                                                       \
    X(Allreduce)                                                                                   \
    X(Alltoallv)                                                                                   \
    X(Cancel)                                                                                      \
    X(Comm_call_errhandler)                                                                        \
    X(Comm_create_group)                                                                           \
    X(Comm_dup)                                                                                    \
    X(Comm_group)                                                                                  \
    X(Comm_set_errhandler)                                                                         \
    X(Comm_size)                                                                                   \
    X(Comm_test_inter)                                                                             \
    X(Get_count_c)                                                                                 \
    X(Group_free)                                                                                  \
    X(Group_incl)                                                                                  \
    X(Group_rank)                                                                                  \
    X(Group_size)                                                                                  \
    X(Group_translate_ranks)                                                                       \
    X(Irecv_c)                                                                                     \
    X(Isend_c)                                                                                     \
    X(Op_commutative)                                                                              \
    X(Pack_c)                                                                                      \
    X(Pack_size)                                                                                   \
    X(Reduce_local_c)                                                                              \
    X(Send_c)                                                                                      \
    X(Type_commit)                                                                                 \
    X(Type_create_hindexed_c)                                                                      \
    X(Type_free)                                                                                   \
    X(Type_get_contents_c)                                                                         \
    X(Type_get_envelope_c)                                                                         \
    X(Type_get_extent_c)                                                                           \
    X(Type_get_true_extent_c)                                                                      \
    X(Type_size_c)                                                                                 \
    X(Unpack_c)                                                                                    \
    X(Wait)                                                                                        \
    X(Waitany)

/* MPICH's own functions, by their PMPI names, so that a user's profiling tool sees none of these
 * calls. Valid after library_bind(). */
extern struct library {
#define LIBRARY_MEMBER(name) typeof(&PMPI_##name) name; /* NOLINT(bugprone-macro-*) */
    LIBRARY_FUNCTIONS(LIBRARY_MEMBER)
} mpi;

/* Fill in `mpi`, or end the process. Only for an MPI with MPICH's ABI. */
void library_bind(void);

#endif
