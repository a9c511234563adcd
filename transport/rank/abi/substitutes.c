#include "transport/rank/abi/substitutes.h"

#include "transport/rank/abi/carrier_library.h"
#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/abi/thunk.h"

#include <mpi.h>
#include <string.h>

const char *substitute_name(const char *name)
{
    static const char *const pairs[][2] = {
        {"MPII_Comm_get_attr_fort", "MPII_Comm_get_attr"},
        {"PMPI_Remove_error_class", "PMPIX_Delete_error_class"},
        {"PMPI_Remove_error_code", "PMPIX_Delete_error_code"},
        {"PMPI_Remove_error_string", "PMPIX_Delete_error_string"},
        {"PMPI_Status_set_elements_c", "PMPI_Status_set_elements_x"},
    };

    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        for (size_t side = 0; side < 2; side++)
            if (strcmp(name, pairs[i][side]) == 0)
                return pairs[i][1 - side];
    return name;
}

/* Before MPICH 4.1, C++ callbacks are called through a function of the bindings: `state` here. */
static void run_maybe_cxx(const struct thunk *thunk, const word *a)
{
    enum { CXX_COMM, CXX_FILE, CXX_WIN };
    void (*plain)(word, word, word, word) = thunk->function;
    void (*operation)(word, word, int, MPI_Datatype, void *) = thunk->state;
    void (*handler)(int, word, word, void *) = thunk->state;

    if (!thunk->state)
        plain(a[0], a[1], a[2], a[3]);
    else if (thunk->kind == TYPE)
        operation(a[0], a[1], *(int *)a[2], *(MPI_Datatype *)a[3], thunk->function);
    else if (thunk->kind == COMM)
        handler(CXX_COMM, a[0], a[1], thunk->function);
    else
        handler(thunk->kind == FH ? CXX_FILE : CXX_WIN, a[0], a[1], thunk->function);
}

bool substitute_serves_cxx(void)
{
    return program_mpi_find("MPII_Op_set_cxx") && !carrier_find("MPII_Op_set_cxx");
}

word substitute_carry_callback(struct function *function, word *arguments)
{
    const struct thunk thunk = {.run = run_maybe_cxx,
                                .function = (void *)arguments[0],
                                .kind = function_parameter(function, 0) & KIND_MASK};

    if (thunk.function)
        arguments[0] = (word)thunk_create(&thunk, false);
    return function->carry(function, arguments);
}

/* The C++ bindings would call the handler again if they got the error. */
word substitute_carry_cxx_handler(struct function *function, word *arguments)
{
    thunk_newest()->hides_error = true;
    return function->carry(function, arguments);
}

static word mark_as_cxx(struct function *, word *arguments)
{
    thunk_newest()->state = (void *)arguments[1];
    return MPI_SUCCESS;
}

static void run_with_state(const struct thunk *thunk, const word *a)
{
    void (*operation)(word, word, MPI_Count, MPI_Datatype, void *) = thunk->function;
    void (*handler)(word, int, void *) = thunk->function;

    if (thunk->kind == TYPE)
        operation(a[0], a[1], *(MPI_Count *)a[2], *(MPI_Datatype *)a[3], thunk->state);
    else
        handler(thunk_handle(thunk, a), *(int *)a[1], thunk->state);
}

static void *create_with_state(enum kind kind, word function, word destroy, word state)
{
    const struct thunk thunk = {.run = run_with_state,
                                .function = (void *)function,
                                .kind = kind,
                                .hides_error = true,
                                .state = (void *)state,
                                .destroy = (void (*)(void *))destroy};

    return thunk_create(&thunk, true);
}

static word create_operation(struct function *, word *a)
{
    MPI_Op *op = (MPI_Op *)a[4];
    int code = CARRIER(PMPI_Op_create_c)(create_with_state(TYPE, a[0], a[1], a[3]), (int)a[2], op);

    if (code == MPI_SUCCESS)
        thunk_tie_newest(*op);
    return code;
}

static int register_handler(const char *name, const word *a, MPI_Errhandler *made)
{
    if (strstr(name, "_Comm_"))
        return CARRIER(PMPI_Comm_create_errhandler)(create_with_state(COMM, a[0], a[1], a[2]),
                                                    made);
    if (strstr(name, "_File_"))
        return CARRIER(PMPI_File_create_errhandler)(create_with_state(FH, a[0], a[1], a[2]), made);
    if (strstr(name, "_Win_"))
        return CARRIER(PMPI_Win_create_errhandler)(create_with_state(WIN, a[0], a[1], a[2]), made);
    return CARRIER(PMPI_Session_create_errhandler)(create_with_state(SESSION, a[0], a[1], a[2]),
                                                   made);
}

static word create_handler(struct function *function, word *a)
{
    MPI_Errhandler *made = (MPI_Errhandler *)a[3];
    int code = register_handler(function->name, a, made);

    if (code == MPI_SUCCESS)
        thunk_tie_newest(*made);
    return code;
}

static word keep_handle(struct function *, word *arguments)
{
    return (int)arguments[0];
}

static word file_to_integer(struct function *, word *arguments)
{
    return CARRIER(PMPI_File_c2f)((MPI_File)arguments[0]);
}

static word file_from_integer(struct function *, word *arguments)
{
    return (word)CARRIER(PMPI_File_f2c)((MPI_Fint)arguments[0]);
}

static word copy_status(struct function *, word *arguments)
{
    memcpy((void *)arguments[1], (void *)arguments[0], sizeof(MPI_Status));
    return MPI_SUCCESS;
}

static int *field_of(const struct function *function, word status)
{
    MPI_Status *fields = (MPI_Status *)status;

    if (strstr(function->name, "_source"))
        return &fields->MPI_SOURCE;
    return strstr(function->name, "_tag") ? &fields->MPI_TAG : &fields->MPI_ERROR;
}

static word get_field(struct function *function, word *arguments)
{
    *(int *)arguments[1] = *field_of(function, arguments[0]);
    return MPI_SUCCESS;
}

static word set_field(struct function *function, word *arguments)
{
    *field_of(function, arguments[0]) = (int)arguments[1];
    return MPI_SUCCESS;
}

static word give_no_info(struct function *, word *arguments)
{
    *(MPI_Info *)arguments[0] = MPI_INFO_NULL;
    return MPI_SUCCESS;
}

/* For what tells the library about Fortran, whose types the carrier was built with. */
static word ignore(struct function *function, word *arguments)
{
    (void)function, (void)arguments;
    return MPI_SUCCESS;
}

const struct named_adapter substitutes[] = {
    {"MPII_*_set_cxx", mark_as_cxx},
    {"MPII_Op_set_f08", ignore},
    {"MPIX_*_create_errhandler_x", create_handler},
    {"MPIX_Op_create_x", create_operation},
    {"MPI_Abi_get*_info", give_no_info},
    {"MPI_Abi_set_fortran_info", ignore},
    {"MPI_Abi_*", function_call_own},
    {"MPI_File_fromint", file_from_integer},
    {"MPI_File_toint", file_to_integer},
    {"MPI_Status_*2*", copy_status},
    {"MPI_Status_get_*", get_field},
    {"MPI_Status_set_*", set_field},
    {"MPI_*_[cf]2[cf]", keep_handle},
    {"MPI_*_fromint", keep_handle},
    {"MPI_*_toint", keep_handle},
    {nullptr, nullptr},
};
