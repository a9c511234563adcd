#include "transport/rank/abi/ompi/translate.h"

#include "transport/rank/abi/carrier_library.h"
#include "transport/rank/abi/ompi/callbacks.h"
#include "transport/rank/abi/ompi/cxx.h"
#include "transport/rank/abi/ompi/values.h"
#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/heap.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define uthash_fatal(message) heap_exhausted()
#include <uthash.h>

/* Stands in what the carrier may write, which goes back to the program only if it did. */
enum { UNTOUCHED = -0x7ffffff0 };

/* The carrier's version of what a pointer leads to. */
struct copy {
    void *memory;
    size_t count;
    word room[6];
};

struct call {
    struct function *function;
    enum language language;
    const word *given;
    word passed[PARAMETERS_MAX];
    struct copy copies[PARAMETERS_MAX];
    unsigned copied; /* a bit for each parameter */
};

/* Fortran's sentinels are the addresses of common blocks. */
static struct {
    word bottom, in_place, status_ignore, statuses_ignore;
} fortran;

static void find_sentinels(void)
{
    fortran.bottom = (word)program_mpi_find_variable("mpi_fortran_bottom_");
    fortran.in_place = (word)program_mpi_find_variable("mpi_fortran_in_place_");
    fortran.status_ignore = (word)program_mpi_find_variable("mpi_fortran_status_ignore_");
    fortran.statuses_ignore = (word)program_mpi_find_variable("mpi_fortran_statuses_ignore_");
}

static word load(const void *array, size_t index, bool is_wide)
{
    return is_wide ? ((const word *)array)[index] : ((const int *)array)[index];
}

static void store(void *array, size_t index, bool is_wide, word value)
{
    if (is_wide)
        ((word *)array)[index] = value;
    else
        ((int *)array)[index] = (int)value;
}

static bool is_wide_in_program(enum kind kind, enum language language)
{
    return kind_is_handle(kind) && language == LANGUAGE_C;
}

void ompi_store(enum kind kind, enum language language, void *place, word value)
{
    store(place, 0, is_wide_in_program(kind, language), ompi_value_out(kind, language, value));
}

word ompi_argument(const struct function *function, const word *arguments, unsigned index)
{
    const enum kind kind = function_parameter(function, index);
    const word value = function->language == LANGUAGE_C
                           ? arguments[index]
                           : load((void *)arguments[index], 0, kind == LONG);

    return kind == INT || kind == LONG ? value : ompi_value_in(kind, function->language, value);
}

/* The index of the first parameter that is `wanted`, or of the 0 after the last. */
static unsigned find_parameter(const struct function *function, unsigned wanted)
{
    unsigned index = 0;

    while (function_parameter(function, index) && function_parameter(function, index) != wanted)
        index++;
    return index;
}

static int count_peers(MPI_Comm comm)
{
    int is_inter, count = 0;

    if (CARRIER(PMPI_Comm_test_inter)(comm, &is_inter) != MPI_SUCCESS)
        return 0;
    if (is_inter)
        CARRIER(PMPI_Comm_remote_size)(comm, &count);
    else
        CARRIER(PMPI_Comm_size)(comm, &count);
    return count;
}

static int count_neighbors(MPI_Comm comm, bool wants_sources)
{
    int topology = MPI_UNDEFINED, sources = 0, destinations = 0, other;

    CARRIER(PMPI_Topo_test)(comm, &topology);
    if (topology == MPI_CART) {
        CARRIER(PMPI_Cartdim_get)(comm, &other);
        return 2 * other;
    }
    if (topology == MPI_GRAPH) {
        CARRIER(PMPI_Comm_rank)(comm, &other);
        CARRIER(PMPI_Graph_neighbors_count)(comm, other, &sources);
        return sources;
    }
    if (topology == MPI_DIST_GRAPH)
        CARRIER(PMPI_Dist_graph_neighbors_count)(comm, &sources, &destinations, &other);
    return wants_sources ? sources : destinations;
}

static size_t count_elements(const struct call *call, unsigned parameter)
{
    const unsigned each = parameter & EACH_MASK;

    if (each == 0)
        return 1;
    if (each < EACH_PEER) {
        const int count = (int)ompi_argument(call->function, call->given, each / EACH_ARGUMENT - 1);
        return count > 0 ? count : 0;
    }

    const MPI_Comm comm =
        (MPI_Comm)ompi_argument(call->function, call->given, find_parameter(call->function, COMM));
    if (each == EACH_RECEIVER && call->passed[0] == (word)MPI_IN_PLACE)
        return 0;
    return each <= EACH_RECEIVER ? count_peers(comm) : count_neighbors(comm, each == EACH_SOURCE);
}

/* The arrays of a collective may have to outlive the call, and so are never in `room`. */
static struct copy *make_copy(struct call *call, unsigned index, size_t count, size_t size)
{
    struct copy *copy = &call->copies[index];
    const bool may_last = (function_parameter(call->function, index) & EACH_MASK) >= EACH_PEER;

    copy->count = count;
    copy->memory =
        count * size <= sizeof copy->room && !may_last ? copy->room : heap_zeroed(count + 1, size);
    call->copied |= 1U << index;
    return copy;
}

static word take_statuses(struct call *call, unsigned index, unsigned parameter)
{
    const word given = call->given[index];

    if (!given
        || (call->language == LANGUAGE_FORTRAN
            && (given == fortran.status_ignore || given == fortran.statuses_ignore)))
        return parameter & IS_WRITTEN ? (word)MPI_STATUS_IGNORE : 0;

    struct copy *copy = make_copy(call, index, count_elements(call, parameter), sizeof(MPI_Status));
    MPI_Status *statuses = copy->memory;
    for (size_t i = 0; i < copy->count; i++) {
        ompi_status_in((const struct ompi_status *)given + i, &statuses[i]);
        statuses[i].MPI_ERROR = UNTOUCHED;
    }
    return (word)statuses;
}

static void return_statuses(const struct copy *copy, struct ompi_status *given)
{
    const MPI_Status *statuses = copy->memory;

    for (size_t i = 0; i < copy->count; i++) {
        ompi_status_out(&statuses[i], &given[i]);
        if (statuses[i].MPI_ERROR != UNTOUCHED)
            given[i].error = ompi_code_out(statuses[i].MPI_ERROR);
    }
}

static word take_values(struct call *call, unsigned index, unsigned parameter)
{
    const enum kind kind = parameter & KIND_MASK;
    const void *given = (void *)call->given[index];

    if (!given)
        return 0;
    struct copy *copy = make_copy(call, index, count_elements(call, parameter),
                                  kind == FH ? sizeof(MPI_File) : sizeof(int));
    for (size_t i = 0; i < copy->count; i++) {
        word value = UNTOUCHED;

        if (parameter & IS_READ)
            value = ompi_value_in(kind, call->language,
                                  load(given, i, is_wide_in_program(kind, call->language)));
        store(copy->memory, i, kind == FH, value);
    }
    return (word)copy->memory;
}

static void return_values(const struct call *call, unsigned index, enum kind kind)
{
    const struct copy *copy = &call->copies[index];

    for (size_t i = 0; i < copy->count; i++) {
        const word value = load(copy->memory, i, kind == FH);

        if (value != UNTOUCHED)
            store((void *)call->given[index], i, is_wide_in_program(kind, call->language),
                  ompi_value_out(kind, call->language, value));
    }
}

/* The carrier's texts can be longer than the room that Open MPI's programs have for them. */
static void return_text(const struct call *call, unsigned index, enum kind kind)
{
    static const int rooms[] = {[NAME_TEXT] = OMPI_MAX_OBJECT_NAME,
                                [ERROR_TEXT] = OMPI_MAX_ERROR_STRING,
                                [KEY_TEXT] = OMPI_MAX_INFO_KEY};
    char *given = (char *)call->given[index];

    snprintf(given, rooms[kind], "%s", (char *)call->copies[index].memory);
    if (function_parameter(call->function, index + 1) == LENGTH && call->given[index + 1])
        *(int *)call->given[index + 1] = (int)strlen(given);
}

static word take_buffer(enum language language, word given)
{
    if (given == (language == LANGUAGE_C ? OMPI_IN_PLACE : fortran.in_place))
        return (word)MPI_IN_PLACE;
    return language == LANGUAGE_FORTRAN && given == fortran.bottom ? (word)MPI_BOTTOM : given;
}

static word take_weights(word given)
{
    static void *_Atomic unweighted, *_Atomic empty;

    if (given == OMPI_UNWEIGHTED)
        return *(word *)carrier_require(&unweighted, "MPI_UNWEIGHTED");
    return given == OMPI_WEIGHTS_EMPTY ? *(word *)carrier_require(&empty, "MPI_WEIGHTS_EMPTY")
                                       : given;
}

static word take(struct call *call, unsigned index, unsigned parameter)
{
    const word given = call->given[index];

    switch (parameter) {
    case NONE:
    case PTR:
    case LENGTH:
        return given;
    case BUFFER:
        return take_buffer(call->language, given);
    case SENTINEL:
        return take_weights(given);
    case NAME_TEXT:
    case ERROR_TEXT:
    case KEY_TEXT:
        return given ? (word)make_copy(call, index, MPI_MAX_ERROR_STRING, 1)->memory : 0;
    default:
        break;
    }
    if (parameter & IS_CALLBACK)
        return ompi_callback(parameter & KIND_MASK, call->language, (void *)given);
    if ((parameter & KIND_MASK) == STATUS)
        return take_statuses(call, index, parameter);
    if (parameter & (IS_READ | IS_WRITTEN))
        return take_values(call, index, parameter);
    return ompi_argument(call->function, call->given, index);
}

/* Keep an array until the carrier uses the request's handle again, which shows that it is over. */
static void keep_for_request(MPI_Request request, unsigned index, void *array)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct kept {
        MPI_Request request;
        void *arrays[PARAMETERS_MAX];
        UT_hash_handle hh;
    } *all;
    struct kept *kept;

    pthread_mutex_lock(&lock);
    HASH_FIND_INT(all, &request, kept);
    if (!kept) {
        kept = heap_zeroed(1, sizeof *kept);
        kept->request = request;
        HASH_ADD_INT(all, request, kept);
    }
    free(kept->arrays[index]);
    kept->arrays[index] = array;
    pthread_mutex_unlock(&lock);
}

static void release_copy(const struct call *call, unsigned index, unsigned parameter)
{
    const struct copy *copy = &call->copies[index];

    if (copy->memory == copy->room)
        return;
    const unsigned request = find_parameter(call->function, OUT(REQUEST));
    if ((parameter & EACH_MASK) >= EACH_PEER && call->copied & 1U << request)
        keep_for_request(*(MPI_Request *)call->copies[request].memory, index, copy->memory);
    else
        free(copy->memory);
}

static void give_back(const struct call *call, unsigned index)
{
    const unsigned parameter = function_parameter(call->function, index);

    if (parameter == NAME_TEXT || parameter == ERROR_TEXT || parameter == KEY_TEXT)
        return_text(call, index, parameter);
    else if (parameter & IS_WRITTEN && (parameter & KIND_MASK) == STATUS)
        return_statuses(&call->copies[index], (struct ompi_status *)call->given[index]);
    else if (parameter & IS_WRITTEN)
        return_values(call, index, parameter & KIND_MASK);
    release_copy(call, index, parameter);
}

word ompi_translate(struct function *function, word *arguments)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct call call;

    call.function = function;
    call.language = function->language;
    call.given = arguments;
    call.copied = 0;
    memset(call.passed, 0, sizeof call.passed);
    if (call.language == LANGUAGE_FORTRAN)
        pthread_once(&once, find_sentinels);
    for (unsigned i = 0; function_parameter(function, i); i++)
        call.passed[i] = take(&call, i, function_parameter(function, i));

    const int code = ompi_code_out(function->carry(function, call.passed));
    for (unsigned left = call.copied; left; left &= left - 1)
        give_back(&call, __builtin_ctz(left));
    if (code != MPI_SUCCESS)
        ompi_throw_if_wanted(function, call.passed, code);
    return code;
}
