#include "transport/rank/abi/function.h"

#include "transport/rank/abi/carrier_calls.h"
#include "transport/rank/abi/ompi/adapters.h"
#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/rank_process.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <string.h>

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

/* Threads that race here find the same. A serial stand-in for MPI has no profiling names. A call
 * that is not carried goes on under the name that it came by, as if there were no front. */
static void bind(struct function *function)
{
    const bool is_carried = program_mpi_abi() != ABI_NOT_CARRIED;
    void *(*find)(const char *) = is_carried ? program_mpi_find : program_mpi_find_next;
    void *next = find(function->name), *own = find(function->unprofiled_name);

    function->own = own ? own : next;
    function->tool = !is_carried || (next && own && !in_one_object(next, own)) ? next : nullptr;
    function->serve = choose_adapter(function);
    atomic_store_explicit(&function->is_bound, true, memory_order_release);
}

/* Programs ask these of an MPI that they may never start, so they must not wait for other ranks. */
static void *find_early_answer(const struct function *function)
{
    static const char *const names[] = {"MPI_Initialized", "MPI_Finalized", "MPI_Get_version",
                                        "MPI_Get_library_version"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(function->name, names[i]) == 0 && !program_mpi_is_settled())
            return program_mpi_find(function->name);
    return nullptr;
}

[[gnu::noinline]] static word call_unbound(struct function *function, word *arguments,
                                           adapter *call)
{
    void *early = find_early_answer(function);

    if (early)
        return function_invoke(early, arguments);
    bind(function);
    return call(function, arguments);
}

word function_call(struct function *function, word *arguments)
{
    if (!atomic_load_explicit(&function->is_bound, memory_order_acquire))
        return call_unbound(function, arguments, function_call);
    if (program_mpi_state != PROGRAM_MPI_IDLE)
        return pass_on(function, arguments);
    return function->serve(function, arguments);
}

word function_call_profiled(struct function *function, word *arguments)
{
    if (!atomic_load_explicit(&function->is_bound, memory_order_acquire))
        return call_unbound(function, arguments, function_call_profiled);
    if (function->tool && program_mpi_state == PROGRAM_MPI_IDLE)
        return function_invoke(function->tool, arguments);
    return function_call(function, arguments);
}
