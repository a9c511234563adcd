#include "transport/rank/abi/ompi/callbacks.h"

#include "transport/rank/abi/carrier_library.h"
#include "transport/rank/abi/ompi/translate.h"
#include "transport/rank/abi/ompi/values.h"
#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/abi/thunk.h"
#include "transport/rank/heap.h"

#include <dlfcn.h>
#include <string.h>

/* The C++ bindings register a function of theirs, which takes the program's as a fifth argument. */
static void run_operation(const struct thunk *thunk, const word *a)
{
    void (*operation)(word, word, word, void *, void *) = thunk->function;
    word type;

    ompi_store(TYPE, thunk->language, &type, *(MPI_Datatype *)a[3]);
    operation(a[0], a[1], a[2], &type, thunk->state);
}

/* Open MPI's handlers may read a function's name after the code, and then a NULL. */
static void run_handler(const struct thunk *thunk, const word *a)
{
    void (*handler)(void *, int *, ...) = thunk->function;
    int code = ompi_code_out(*(int *)a[1]);
    word handle;

    ompi_store(thunk->kind, thunk->language, &handle,
               thunk->kind == FH ? *(word *)a[0] : *(int *)a[0]);
    handler(&handle, &code, "an MPI function", NULL);
}

static bool is_cxx_intercept(void *function)
{
    static void *_Atomic intercept;
    static atomic_bool was_sought;

    if (!was_sought) {
        intercept = program_mpi_find_variable("ompi_mpi_cxx_op_intercept");
        was_sought = true;
    }
    return function == intercept;
}

word ompi_callback(enum kind kind, enum language language, void *function)
{
    const struct thunk thunk = {.run = kind == TYPE ? run_operation : run_handler,
                                .function = function,
                                .kind = kind,
                                .language = language};

    return function ? (word)thunk_create(&thunk, is_cxx_intercept(function)) : 0;
}

word ompi_set_cxx_operation(struct function *function, word *arguments)
{
    thunk_newest()->state = (void *)arguments[1];
    thunk_tie_newest((int)ompi_argument(function, arguments, 0));
    return MPI_SUCCESS;
}

/* Fortran's callbacks take an error code last, where C's ignore it. */
struct generalized {
    int (*query)(word state, struct ompi_status *status, int *code);
    int (*free)(word state, int *code);
    int (*cancel)(word state, word is_complete, int *code);
    word state;
    enum language language;
};

static int code_of(const struct generalized *request, int returned, const int *stored)
{
    return (int)ompi_value_in(CODE, LANGUAGE_C,
                              request->language == LANGUAGE_C ? returned : *stored);
}

static int query_request(void *state, MPI_Status *status)
{
    const struct generalized *request = state;
    struct ompi_status own = {.error = MPI_SUCCESS};
    int code = MPI_SUCCESS;

    ompi_status_out(status, &own);
    code = code_of(request, request->query(request->state, &own, &code), &code);
    ompi_status_in(&own, status);
    return code;
}

static int free_request(void *state)
{
    struct generalized *request = state;
    int code = MPI_SUCCESS;

    code = code_of(request, request->free(request->state, &code), &code);
    free(request);
    return code;
}

static int cancel_request(void *state, int is_complete)
{
    const struct generalized *request = state;
    const word argument = request->language == LANGUAGE_C ? is_complete : (word)&is_complete;
    int code = MPI_SUCCESS;

    return code_of(request, request->cancel(request->state, argument, &code), &code);
}

/* Open MPI lets a callback be NULL. */
static int do_nothing(void)
{
    return MPI_SUCCESS;
}

static void *callback_or_nothing(word given)
{
    return given ? (void *)given : (void *)do_nothing;
}

word ompi_start_generalized_request(struct function *function, word *arguments)
{
    struct generalized *request = heap_resize(NULL, sizeof *request);

    *request = (struct generalized){.query = callback_or_nothing(arguments[0]),
                                    .free = callback_or_nothing(arguments[1]),
                                    .cancel = callback_or_nothing(arguments[2]),
                                    .state = arguments[3],
                                    .language = function->language};
    arguments[0] = (word)query_request;
    arguments[1] = (word)free_request;
    arguments[2] = (word)cancel_request;
    arguments[3] = (word)request;

    const word code = ompi_translate(function, arguments);
    if (code != MPI_SUCCESS)
        free(request);
    return code;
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
