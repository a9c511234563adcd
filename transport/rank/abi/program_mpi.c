#include "transport/rank/abi/program_mpi.h"

#include "transport/rank/abi/weak_references.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/site_mpi.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

[[gnu::tls_model("initial-exec")]] thread_local enum program_mpi_state program_mpi_state;

/* An object that has the symbol stays open, so that it outlives the address. */
static void *find_from(const char *path, const char *symbol)
{
    void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

    if (!object)
        return nullptr;
    void *found = dlsym(object, symbol);
    if (found && !process_is_in_gridrun(found))
        return found;
    dlclose(object);
    return nullptr;
}

void *program_mpi_find(const char *symbol)
{
    void *found = dlsym(RTLD_NEXT, symbol);

    if (found && process_is_in_gridrun(found))
        found = nullptr;
    for (const struct link_map *object = _r_debug.r_map; object && !found; object = object->l_next)
        if (*object->l_name)
            found = find_from(object->l_name, symbol);
    return found;
}

void *program_mpi_find_next(const char *symbol)
{
    void *found = dlsym(RTLD_NEXT, symbol);

    return found ? found : program_mpi_find(symbol);
}

void *program_mpi_find_variable(const char *symbol)
{
    void *found = dlsym(RTLD_DEFAULT, symbol);

    return found ? found : program_mpi_find(symbol);
}

bool program_mpi_is_undecided(void)
{
    return process_layout() && process_layout()->is_undecided;
}

/* Without a layout, the core will say what is wrong. */
static bool is_carried(void)
{
    if (program_mpi_is_undecided())
        site_mpi_await_mode(program_mpi_find);
    return !process_layout() || process_layout()->is_carried;
}

static enum abi identify(void)
{
    if (!site_mpi_admit() || !getenv(RANK_CARRIER_VARIABLE) || !is_carried())
        return ABI_NOT_CARRIED;
    if (program_mpi_find("MPIR_Dup_fn"))
        return ABI_MPICH;
    if (program_mpi_find("ompi_mpi_comm_world"))
        return ABI_OPEN_MPI;
    process_fail("the program's MPI has neither MPICH's ABI nor Open MPI's, as with libmpi_abi; "
                 "rebuild it with the mpicc of one of those or of their relatives");
}

static enum abi abi;
static atomic_bool is_known;

static void settle(void)
{
    abi = identify();
    if (abi == ABI_NOT_CARRIED)
        weak_references_correct();
    is_known = true;
}

enum abi program_mpi_abi(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!is_known && program_mpi_find("PMPI_Comm_rank"))
        pthread_once(&once, settle);
    return is_known ? abi : ABI_NOT_CARRIED;
}

bool program_mpi_is_settled(void)
{
    return is_known;
}

/* The core decides when a waiting rank gives up its processor, or in a direct job the rank library.
 */
PROCESS_EXPORT int sched_yield(void)
{
    static int (*_Atomic next)(void);

    if (is_known && abi == ABI_NOT_CARRIED) {
        if (!next)
            next = dlsym(RTLD_NEXT, "sched_yield");
        return next();
    }
    return program_mpi_state == PROGRAM_MPI_POLLED ? 0 : (int)syscall(SYS_sched_yield);
}
