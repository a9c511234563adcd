#include "transport/rank/abi/function.h"

#include "transport/rank/abi/carrier_calls.h"
#include "transport/rank/abi/ompi/adapters.h"
#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/rank_process.h"

#include <dlfcn.h>
#include <fnmatch.h>

static bool in_one_object(const void *first, const void *second)
{
    Dl_info a, b;

    return dladdr(first, &a) && dladdr(second, &b) && a.dli_fbase == b.dli_fbase;
}

static word pass_on(struct function *function, word *arguments)
{
    if (!function->own)
        process_fail("the program called %s, which none of its libraries has; link it with its MPI",
                     function->name);
    return function_invoke(function->own, arguments);
}

word function_call_own(struct function *function, word *arguments)
{
    const enum program_mpi_state outer = program_mpi_enter(PROGRAM_MPI_CALLED);
    const word result = pass_on(function, arguments);

    program_mpi_enter(outer);
    return result;
}

adapter *function_find_adapter(const struct function *function, const struct named_adapter *list)
{
    while (list->pattern && fnmatch(list->pattern, function->twin->name, 0) != 0)
        list++;
    return list->serve;
}

/* MPICH's Fortran library calls only what the front exports, so it is left to do its work. */
static adapter *choose_adapter(struct function *function)
{
    const enum abi abi = program_mpi_abi();

    if (abi == ABI_NOT_CARRIED || (abi == ABI_MPICH && function->language == LANGUAGE_FORTRAN))
        return pass_on;
    carrier_bind(function);
    return abi == ABI_MPICH ? carrier_adapter_for_mpich(function) : ompi_adapter(function);
}

/* Threads that race here find the same. A serial stand-in for MPI has no profiling names. */
static void bind(struct function *function)
{
    void *next = program_mpi_find(function->name);
    void *own = program_mpi_find(function->unprofiled_name);

    function->own = own ? own : next;
    function->tool = next && own && !in_one_object(next, own) ? next : nullptr;
    function->serve = choose_adapter(function);
    atomic_store_explicit(&function->is_bound, true, memory_order_release);
}

word function_call(struct function *function, word *arguments)
{
    if (!atomic_load_explicit(&function->is_bound, memory_order_acquire))
        bind(function);
    if (program_mpi_state != PROGRAM_MPI_IDLE)
        return pass_on(function, arguments);
    return function->serve(function, arguments);
}

word function_call_profiled(struct function *function, word *arguments)
{
    if (!atomic_load_explicit(&function->is_bound, memory_order_acquire))
        bind(function);
    if (function->tool && program_mpi_state == PROGRAM_MPI_IDLE)
        return function_invoke(function->tool, arguments);
    return function_call(function, arguments);
}
