#include "transport/rank/gpu_memory.h"

#include "transport/rank/front/mpi_library.h"
#include "transport/rank/rank_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The cheapest way to have the kernel try an address: it reads a signal mask from there before it
 * finds that the request is invalid. A handler of SIGSEGV would be in the program's way. */
static bool is_readable(uintptr_t address)
{
    enum { NO_SUCH_REQUEST = -1, MASK_SIZE = _NSIG / 8 };

    return syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, address - address % MASK_SIZE, nullptr,
                   MASK_SIZE)
               == 0
           || errno != EFAULT;
}

static bool is_mapped(uintptr_t address)
{
    return msync((void *)(address - address % (uintptr_t)getpagesize()), 1, MS_ASYNC) == 0;
}

static bool is_on_device(uintptr_t address)
{
    return !is_readable(address) && is_mapped(address);
}

/* A type's data need not be anywhere near its base. */
bool device_holds(const void *base, MPI_Datatype type)
{
    MPI_Aint first, extent;

    return is_on_device((uintptr_t)base)
           && LIBRARY_CALL(Type_get_true_extent)(type, &first, &extent) == MPI_SUCCESS && extent > 0
           && is_on_device((uintptr_t)base + (uintptr_t)first);
}

void device_refuse(void)
{
    process_fail("a buffer given to MPI is on a GPU, or in other memory that the processor cannot "
                 "read, and so cannot pass between sites; copy it to host memory first, or turn "
                 "off the program's GPU-aware MPI");
}
