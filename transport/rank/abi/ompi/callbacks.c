#include "transport/rank/abi/ompi/callbacks.h"

#include "transport/rank/abi/ompi/cxx.h"
#include "transport/rank/abi/ompi/translate.h"
#include "transport/rank/abi/ompi/values.h"
#include "transport/rank/abi/thunk.h"
#include "transport/rank/heap.h"

/* The C++ bindings register a function of theirs, which takes the program's as a fifth argument. */
static void run_operation(const struct thunk *thunk, const word *a)
{
    void (*operation)(word, word, word, void *, void *) = thunk->function;
    word type;

    ompi_store(TYPE, thunk->language, &type, *(MPI_Datatype *)a[3]);
    operation(a[0], a[1], a[2], &type, thunk->state);
}

/* Open MPI's handlers may read a function's name after the code, and then a nullptr. */
static void run_handler(const struct thunk *thunk, const word *a)
{
    void (*handler)(void *, int *, ...) = thunk->function;
    int code = ompi_code_out(*(int *)a[1]);
    word handle;

    ompi_store(thunk->kind, thunk->language, &handle, thunk_handle(thunk, a));
    handler(&handle, &code, "an MPI function", nullptr);
}

word ompi_callback(enum kind kind, enum language language, void *function)
{
    const struct thunk thunk = {.run = kind == TYPE ? run_operation : run_handler,
                                .function = function,
                                .kind = kind,
                                .language = language};

    return function ? (word)thunk_create(&thunk, ompi_is_cxx_operation(function)) : 0;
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

/* Open MPI lets a callback be nullptr. */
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
    struct generalized *request = heap_resize(nullptr, sizeof *request);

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
