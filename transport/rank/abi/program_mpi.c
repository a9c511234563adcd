#include "transport/rank/abi/program_mpi.h"

#include "transport/rank/abi/carrier_library.h"
#include "transport/rank/rank_process.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

[[gnu::tls_model("initial-exec")]] thread_local enum program_mpi_state program_mpi_state;

static bool is_in_front(const void *address)
{
    Dl_info its, own;

    return dladdr(address, &its) && dladdr(is_in_front, &own) && its.dli_fbase == own.dli_fbase;
}

/* An object that has the symbol stays open, so that it outlives the address. */
static void *find_from(const char *path, const char *symbol)
{
    void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

    if (!object)
        return nullptr;
    void *found = carrier_is_object(object) ? nullptr : dlsym(object, symbol);
    if (found && !is_in_front(found))
        return found;
    dlclose(object);
    return nullptr;
}

void *program_mpi_find(const char *symbol)
{
    void *found = dlsym(RTLD_NEXT, symbol);

    for (const struct link_map *object = _r_debug.r_map; object && !found; object = object->l_next)
        if (*object->l_name)
            found = find_from(object->l_name, symbol);
    return found;
}

void *program_mpi_find_variable(const char *symbol)
{
    void *found = dlsym(RTLD_DEFAULT, symbol);

    return found ? found : program_mpi_find(symbol);
}

static enum abi identify(void)
{
    if (process_has_other_launcher()) {
        /* MPICH would prefer the descriptor, which is still the outer rank's. */
        if (getenv("PMI_PORT"))
            unsetenv("PMI_FD");
        return ABI_NOT_CARRIED;
    }
    if (!getenv(RANK_CARRIER_VARIABLE))
        return ABI_NOT_CARRIED;
    if (program_mpi_find("MPIR_Dup_fn"))
        return ABI_MPICH;
    if (program_mpi_find("ompi_mpi_comm_world"))
        return ABI_OPEN_MPI;
    process_fail("the program's MPI has neither MPICH's ABI nor Open MPI's, as with libmpi_abi; "
                 "rebuild it with the mpicc of one of those or of their relatives");
}

enum abi program_mpi_abi(void)
{
    static _Atomic enum abi abi;
    static _Atomic bool is_known;

    if (!is_known && program_mpi_find("PMPI_Comm_rank")) {
        abi = identify();
        is_known = true;
    }
    return abi;
}

/* The core decides when a waiting rank gives up its processor. */
PROCESS_EXPORT int sched_yield(void)
{
    return program_mpi_state == PROGRAM_MPI_POLLED ? 0 : (int)syscall(SYS_sched_yield);
}
