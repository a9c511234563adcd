/* The MPI that the program was linked with. */
#ifndef TRANSPORT_RANK_ABI_PROGRAM_MPI_H
#define TRANSPORT_RANK_ABI_PROGRAM_MPI_H

enum abi {
    ABI_NOT_CARRIED, /* the job is direct, the process has no MPI, or another launcher started it */
    ABI_MPICH,
    ABI_OPEN_MPI,
};

/* Waits for the job's mode if that is undecided, and ends a carried rank whose MPI has neither ABI.
 * The answer stands once an MPI has been loaded. */
enum abi program_mpi_abi(void);
bool program_mpi_is_undecided(void);
bool program_mpi_is_settled(void); /* program_mpi_abi() has its final answer */

/* The definition of `symbol` that the front hides, or nullptr. Finds one in a library that was
 * opened with RTLD_LOCAL too, but none of gridrun's. The lookup is slow, so keep its result. */
void *program_mpi_find(const char *symbol);

/* The same, but it may be the rank library's. */
void *program_mpi_find_next(const char *symbol);

/* The same for a variable, of which the program may hold the copy that counts. */
void *program_mpi_find_variable(const char *symbol);

/* MPIs call their own functions through the loader, and so through the front. Unless the thread is
 * idle, those calls lead back. */
enum program_mpi_state { PROGRAM_MPI_IDLE, PROGRAM_MPI_CALLED, PROGRAM_MPI_POLLED };

extern thread_local enum program_mpi_state program_mpi_state
    __attribute__((tls_model("initial-exec")));

/* Returns the state before. */
static inline enum program_mpi_state program_mpi_enter(enum program_mpi_state state)
{
    const enum program_mpi_state outer = program_mpi_state;

    program_mpi_state = state;
    return outer;
}

#endif
