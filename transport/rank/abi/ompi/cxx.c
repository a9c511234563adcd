#include "transport/rank/abi/ompi/cxx.h"

#include "transport/rank/abi/carrier_library.h"
#include "transport/rank/abi/ompi/translate.h"
#include "transport/rank/abi/ompi/values.h"
#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/abi/thunk.h"

#include <dlfcn.h>
#include <string.h>

bool ompi_is_cxx_operation(void *function)
{
    static void *_Atomic intercept;
    static atomic_bool was_sought;

    if (!was_sought) {
        intercept = program_mpi_find_variable("ompi_mpi_cxx_op_intercept");
        was_sought = true;
    }
    return function == intercept;
}

word ompi_set_cxx_operation(struct function *function, word *arguments)
{
    thunk_newest()->state = (void *)arguments[1];
    thunk_tie_newest((int)ompi_argument(function, arguments, 0));
    return MPI_SUCCESS;
}

/* `state` is the function of the bindings that makes a C++ object of the handle. */
static void run_handler(const struct thunk *thunk, const word *a)
{
    void (*invoke)(word *handle, int *code, const char *where, void *handler) = thunk->state;
    word handle = ompi_value_out(thunk->kind, LANGUAGE_C, thunk_handle(thunk, a));
    int code = ompi_code_out(*(int *)a[1]);

    invoke(&handle, &code, "an MPI function", thunk->function);
}

word ompi_create_cxx_handler(struct function *function, word *arguments)
{
    struct thunk thunk = {.run = run_handler,
                          .function = (void *)arguments[0],
                          .kind = function_parameter(function, 0) & KIND_MASK};
    MPI_Errhandler made = MPI_ERRHANDLER_NULL;

    if (thunk.kind == COMM) {
        thunk.state = program_mpi_find("ompi_mpi_cxx_comm_errhandler_invoke");
        CARRIER(PMPI_Comm_create_errhandler)(thunk_create(&thunk, false), &made);
    } else if (thunk.kind == FH) {
        thunk.state = program_mpi_find("ompi_mpi_cxx_file_errhandler_invoke");
        CARRIER(PMPI_File_create_errhandler)(thunk_create(&thunk, false), &made);
    } else {
        thunk.state = program_mpi_find("ompi_mpi_cxx_win_errhandler_invoke");
        CARRIER(PMPI_Win_create_errhandler)(thunk_create(&thunk, false), &made);
    }
    return ompi_value_out(ERRHANDLER, LANGUAGE_C, made);
}

word ompi_find_cxx_class(struct function *function, word *arguments)
{
    enum { INTRACOMM = 1, INTERCOMM, CARTCOMM, GRAPHCOMM };
    const MPI_Comm comm = (MPI_Comm)ompi_argument(function, arguments, 0);
    int is_inter, topology;

    CARRIER(PMPI_Comm_test_inter)(comm, &is_inter);
    if (is_inter)
        return INTERCOMM;
    CARRIER(PMPI_Topo_test)(comm, &topology);
    if (topology == MPI_CART)
        return CARTCOMM;
    return topology == MPI_GRAPH ? GRAPHCOMM : INTRACOMM;
}

/* Errors that concern no object go to MPI_COMM_WORLD, or for files to MPI_FILE_NULL. */
static MPI_Errhandler find_handler(const struct function *function, const word *passed)
{
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;

    if (strncmp(function->name, "MPI_File_", strlen("MPI_File_")) == 0) {
        CARRIER(PMPI_File_get_errhandler)
        (function_parameter(function, 0) == FH ? (MPI_File)passed[0] : MPI_FILE_NULL, &handler);
        return handler;
    }
    for (unsigned i = 0; function_parameter(function, i); i++) {
        const unsigned parameter = function_parameter(function, i);

        if (parameter == COMM && (MPI_Comm)passed[i] != MPI_COMM_NULL)
            CARRIER(PMPI_Comm_get_errhandler)((MPI_Comm)passed[i], &handler);
        else if (parameter == WIN && (MPI_Win)passed[i] != MPI_WIN_NULL)
            CARRIER(PMPI_Win_get_errhandler)((MPI_Win)passed[i], &handler);
        else
            continue;
        return handler;
    }
    CARRIER(PMPI_Comm_get_errhandler)(MPI_COMM_WORLD, &handler);
    return handler;
}

/* To the carrier that handler means "return", so no exception passes through its frames. */
void ompi_throw_if_wanted(const struct function *function, const word *passed, int code)
{
    void (*throw)(int *code) = dlsym(RTLD_DEFAULT, "ompi_mpi_cxx_throw_exception");
    int has_started, has_ended;

    if (!throw)
        return;
    CARRIER(PMPI_Initialized)(&has_started);
    CARRIER(PMPI_Finalized)(&has_ended);
    if (!has_started || has_ended)
        return;

    MPI_Errhandler handler = find_handler(function, passed);
    if (handler == MPIR_ERRORS_THROW_EXCEPTIONS)
        throw(&code);
    else if (handler != MPI_ERRHANDLER_NULL)
        CARRIER(PMPI_Errhandler_free)(&handler);
}
