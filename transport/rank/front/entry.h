/* Taking the place of an MPI function.
 *
 * A call of MPI_X goes to the user's profiling tool if there is one, and otherwise, like the tool's
 * own call of PMPI_X, to this library, which serves it or leaves it to the MPI library. */
#ifndef TRANSPORT_RANK_FRONT_ENTRY_H
#define TRANSPORT_RANK_FRONT_ENTRY_H

#include "transport/rank/rank_process.h"

#include <stddef.h>
#include <stdint.h>

/* A handle of any MPI. MPICH's are ints and those of others are pointers; both are passed in a
 * whole register or stack slot, so this type hands on either unharmed. */
typedef intptr_t any_handle;

struct entry {
    const char *name;                  /* "PMPI_X" */
    void *_Atomic real, *_Atomic tool; /* found at the first call */
};

/* The MPI library's own PMPI_X. Ends the process if there is none. */
void *entry_real(struct entry *entry);

/* The MPI_X of a profiling tool that this library hides, or else `ours`. */
void *entry_tool(struct entry *entry, void *ours);

/* Define MPI_`name` and PMPI_`name`, to be served by the function body that follows. The asm labels
 * keep the wide handles from clashing with the declarations in mpi.h. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ENTRY(name, parameters, arguments)                                                         \
    static struct entry entry_##name = {"PMPI_" #name, nullptr, nullptr};                          \
    static int serve_##name parameters;                                                            \
    PROCESS_EXPORT int profiled_##name parameters __asm__("MPI_" #name);                           \
    PROCESS_EXPORT int unprofiled_##name parameters __asm__("PMPI_" #name);                        \
    int profiled_##name parameters                                                                 \
    {                                                                                              \
        return ((int(*) parameters)entry_tool(&entry_##name, serve_##name))arguments;              \
    }                                                                                              \
    int unprofiled_##name parameters                                                               \
    {                                                                                              \
        return serve_##name arguments;                                                             \
    }                                                                                              \
    static int serve_##name parameters
/* NOLINTEND(bugprone-macro-parentheses) */

/* The MPI library's own version of a function that ENTRY defines. */
#define ENTRY_REAL(name) ((typeof(&serve_##name))entry_real(&entry_##name))

#endif
