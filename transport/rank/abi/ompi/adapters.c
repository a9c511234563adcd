/* The functions that the kinds of their parameters do not explain. */
#include "transport/rank/abi/ompi/adapters.h"

#include "transport/rank/abi/carrier_library.h"
#include "transport/rank/abi/ompi/attributes.h"
#include "transport/rank/abi/ompi/callbacks.h"
#include "transport/rank/abi/ompi/cxx.h"
#include "transport/rank/abi/ompi/translate.h"
#include "transport/rank/abi/ompi/values.h"

#include <string.h>
#include <sys/param.h>

static word handle_to_fortran(struct function *function, word *arguments)
{
    const enum kind kind = function_parameter(function, 0);

    return ompi_value_out(kind, LANGUAGE_FORTRAN, ompi_value_in(kind, LANGUAGE_C, arguments[0]));
}

static word handle_to_c(struct function *function, word *arguments)
{
    const enum kind kind = function_parameter(function, 0);

    return ompi_value_out(kind, LANGUAGE_C, ompi_value_in(kind, LANGUAGE_FORTRAN, arguments[0]));
}

static word copy_status(struct function *, word *arguments)
{
    if (!arguments[0] || !arguments[1]) {
        CARRIER(PMPI_Comm_call_errhandler)(MPI_COMM_WORLD, MPI_ERR_ARG);
        return ompi_code_out(MPI_ERR_ARG);
    }
    memmove((void *)arguments[1], (void *)arguments[0], sizeof(struct ompi_status));
    return MPI_SUCCESS;
}

static word add_error_code(struct function *function, word *arguments)
{
    const int code = CARRIER(PMPI_Add_error_code)((int)ompi_argument(function, arguments, 0),
                                                  (int *)arguments[1]);

    if (code == MPI_SUCCESS)
        ompi_note_added_code(*(int *)arguments[1]);
    return ompi_code_out(code);
}

static void translate_integers(enum kind kind, int *integers, int count)
{
    for (int i = 0; i < count; i++)
        integers[i] = (int)ompi_value_out(kind, LANGUAGE_C, integers[i]);
}

/* The integers of two kinds of datatype hold constants. */
static word get_contents(struct function *function, word *arguments)
{
    const word code = ompi_translate(function, arguments);
    int *integers = (int *)arguments[4];
    int count, others, combiner;

    if (code != MPI_SUCCESS)
        return code;
    CARRIER(PMPI_Type_get_envelope)
    ((MPI_Datatype)ompi_argument(function, arguments, 0), &count, &others, &others, &combiner);
    if (combiner == MPI_COMBINER_SUBARRAY || combiner == MPI_COMBINER_DARRAY)
        translate_integers(ORDER, &integers[count - 1], 1);
    if (combiner == MPI_COMBINER_DARRAY) {
        const int dimensions = integers[2];

        translate_integers(DISTRIBUTION, &integers[3 + dimensions], dimensions);
        translate_integers(BLOCKING, &integers[3 + 2 * dimensions], dimensions);
    }
    return MPI_SUCCESS;
}

/* Fortran's strings have blanks around them, and their lengths come after the error code. */
static void read_key(const word *arguments, char key[static MPI_MAX_INFO_KEY + 1])
{
    const char *start = (const char *)arguments[1], *end = start + (int)arguments[6];

    while (start < end && *start == ' ')
        start++;
    while (end > start && end[-1] == ' ')
        end--;
    *(char *)mempcpy(key, start, MIN(end - start, MPI_MAX_INFO_KEY)) = '\0';
}

static word get_info_value(struct function *function, word *arguments)
{
    if (function->language == LANGUAGE_C)
        return ompi_translate(function, arguments);

    const bool tells_length = strcmp(function->twin->name, "MPI_Info_get_string") == 0;
    char key[MPI_MAX_INFO_KEY + 1], value[MPI_MAX_INFO_VAL + 1], *room = (char *)arguments[3];
    int *length = (int *)arguments[2], *found = (int *)arguments[4], room_size = (int)arguments[7];

    read_key(arguments, key);
    const int code = CARRIER(PMPI_Info_get)((MPI_Info)ompi_argument(function, arguments, 0), key,
                                            MPI_MAX_INFO_VAL, value, found);
    if (code != MPI_SUCCESS || !*found)
        return ompi_code_out(code);
    if (*length > 0) {
        memset(room, ' ', room_size);
        memcpy(room, value, strnlen(value, MIN(room_size, *length)));
    }
    if (tells_length)
        *length = (int)strlen(value);
    return MPI_SUCCESS;
}

/* Open MPI's tool variables would be about its own objects, so the program sees none. */
static word count_no_variables(struct function *, word *arguments)
{
    if (arguments[0])
        *(int *)arguments[0] = 0;
    return MPI_SUCCESS;
}

static word know_no_name(struct function *function, word *arguments)
{
    (void)function, (void)arguments;
    return OMPI_T_ERR_INVALID_NAME;
}

static word know_no_index(struct function *function, word *arguments)
{
    (void)function, (void)arguments;
    return OMPI_T_ERR_INVALID_INDEX;
}

static word carry_untranslated(struct function *function, word *arguments)
{
    return function->carry(function, arguments);
}

static const struct named_adapter adapters[] = {
    {"MPI_Status_*2*", copy_status},
    {"MPI_*_c2f", handle_to_fortran},
    {"MPI_*_f2c", handle_to_c},
    {"MPI_*_create_keyval", ompi_create_keyval},
    {"MPI_Keyval_create", ompi_create_keyval},
    {"MPI_*_get_attr", ompi_get_attribute},
    {"MPI_Attr_get", ompi_get_attribute},
    {"MPI_*_set_attr", ompi_set_attribute},
    {"MPI_Attr_put", ompi_set_attribute},
    {"MPI_Add_error_code", add_error_code},
    {"MPI_Aint_*", carry_untranslated},
    {"MPI_Grequest_start", ompi_start_generalized_request},
    {"MPI_Info_get", get_info_value},
    {"MPI_Info_get_string", get_info_value},
    {"MPI_Type_get_contents", get_contents},
    {"MPI_T_*_get_num", count_no_variables},
    {"MPI_T_*_get_index", know_no_name},
    {"MPI_T_*_get_info", know_no_index},
    {"MPI_T_*_handle_alloc", know_no_index},
    {"MPI_T_*", function_call_own},
    {"ompi_op_set_cxx_callback", ompi_set_cxx_operation},
    {"ompi_cxx_comm_get_type", ompi_find_cxx_class},
    {"ompi_cxx_errhandler_create_*", ompi_create_cxx_handler},
    {nullptr, nullptr},
};

/* The error code follows the parameters that C has. mpi_f08 may leave it out. */
static word serve_fortran(struct function *function, word *arguments)
{
    unsigned count = 0;

    while (function_parameter(function, count))
        count++;
    int *code = (int *)arguments[count];
    const int result = (int)function->translate(function, arguments);
    if (code)
        *code = result;
    return 0;
}

adapter *ompi_adapter(struct function *function)
{
    adapter *special = function_find_adapter(function, adapters);

    ompi_values_load();
    function->translate = special ? special : ompi_translate;
    return function->language == LANGUAGE_FORTRAN ? serve_fortran : function->translate;
}
