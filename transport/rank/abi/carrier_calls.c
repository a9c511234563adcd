#include "transport/rank/abi/carrier_calls.h"

#include "transport/mpichx/mpichx.h"
#include "transport/mpichx/sites.h"
#include "transport/rank/abi/carrier_library.h"
#include "transport/rank/abi/ompi/values.h"
#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/abi/substitutes.h"
#include "transport/rank/abi/thunk.h"
#include "transport/rank/rank_process.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* The front stands in for libmpichx, whose functions the core has. */
PROCESS_EXPORT int MPICHX_TOPOLOGY_DEPTHS = KEYVAL_DEPTHS;
PROCESS_EXPORT int MPICHX_TOPOLOGY_COLORS = KEYVAL_COLORS;

/* MPICH 5 reports success once the program's error handler has returned, and other MPIs the error.
 */
static word call_carrier(struct function *function, word *arguments)
{
    thunk_handled_code = MPI_SUCCESS;
    const word result = function_invoke(function->carried, arguments);
    const int handled = thunk_handled_code;

    thunk_handled_code = MPI_SUCCESS;
    if (handled == MPI_SUCCESS || strstr(function->twin->name, "_call_errhandler"))
        return result;
    return handled == THUNK_HIDDEN ? MPI_SUCCESS : handled;
}

static word refuse(struct function *function, word *)
{
    process_fail("the program called %s, which a carried job does not have; run it at one site, "
                 "where it uses its own MPI alone",
                 function->name);
}

/* Programs look at the start of this text, so the carrier comes last. */
static word name_both_libraries(struct function *function, word *arguments)
{
    const int room = program_mpi_abi() == ABI_OPEN_MPI ? OMPI_MAX_LIBRARY_VERSION_STRING
                                                       : MPI_MAX_LIBRARY_VERSION_STRING;
    char text[MPI_MAX_LIBRARY_VERSION_STRING], version[24] = "", note[64];
    char *own = (char *)arguments[0];
    const int code = (int)function_call_own(function, arguments);
    int length;

    if (code != MPI_SUCCESS)
        return code;
    CARRIER(PMPI_Get_library_version)(text, &length);
    sscanf(text, "MPICH Version: %23s", version);
    const int note_size = snprintf(note, sizeof note, "Carried by MPICH %s", version) + 1;
    length = MIN((int)strlen(own), room - note_size - 1);
    if (length > 0 && own[length - 1] != '\n')
        own[length++] = '\n';
    memcpy(own + length, note, note_size);
    *(int *)arguments[1] = length + note_size - 1;
    return MPI_SUCCESS;
}

static word deny_gpus(struct function *function, word *arguments)
{
    (void)function, (void)arguments;
    return 0;
}

static const struct named_adapter overrides[] = {
    {"MPI_Get_library_version", name_both_libraries},
    {"MPI_Get_version", function_call_own},
    {"MPIX_Query_*_support", deny_gpus},
    {nullptr, nullptr},
};

void carrier_bind(struct function *function)
{
    const char *name = function->twin->unprofiled_name;
    void *carried = carrier_find(name);
    adapter *carry = function_find_adapter(function, overrides);

    if (!carried)
        carried = carrier_find(substitute_name(name));
    if (!carry)
        carry = carried ? call_carrier : function_find_adapter(function, substitutes);
    function->carried = carried;
    function->carry = carry ? carry : refuse;
}

/* The program passes its own MPI's values of these. */
static word replace_sentinel(word given)
{
    static struct {
        const char *name;
        const word *_Atomic own, *_Atomic carriers;
    } variables[] = {{.name = "MPI_UNWEIGHTED"},
                     {.name = "MPI_WEIGHTS_EMPTY"},
                     {.name = "MPI_T_PVAR_ALL_HANDLES"}};

    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        if (!variables[i].carriers) {
            variables[i].own = program_mpi_find_variable(variables[i].name);
            variables[i].carriers = carrier_find(variables[i].name);
        }
        if (variables[i].own && variables[i].carriers && *variables[i].own == given)
            return *variables[i].carriers;
    }
    return given;
}

static word carry_with_sentinels(struct function *function, word *arguments)
{
    for (unsigned i = 0; function_parameter(function, i); i++)
        if (function_parameter(function, i) == SENTINEL)
            arguments[i] = replace_sentinel(arguments[i]);
    return function->carry(function, arguments);
}

adapter *carrier_adapter_for_mpich(struct function *function)
{
    for (unsigned i = 0; function_parameter(function, i); i++)
        if (function_parameter(function, i) == SENTINEL)
            return carry_with_sentinels;
    if (strcmp(function->name, "MPII_Errhandler_set_cxx") == 0)
        return substitute_carry_cxx_handler;
    if (function_parameter(function, 0) == CALLBACK(TYPE) && !substitute_serves_cxx())
        return function->carry;
    return function_parameter(function, 0) & IS_CALLBACK ? substitute_carry_callback
                                                         : function->carry;
}
