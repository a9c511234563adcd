/* A handle that is not predefined is the carrier's own in Fortran. In C it is that doubled, plus 1,
 * which no object's address can be. So handles need no memory and no lock. Files are pointers in
 * both ABIs. */
#include "transport/rank/abi/ompi/values.h"

#include "transport/rank/abi/carrier_library.h"
#include "transport/rank/abi/ompi/constants.h"
#include "transport/rank/abi/program_mpi.h"

#include <pthread.h>
#include <stddef.h>

enum {
    INDEX_BITS = 9,
    INDEX_SIZE = 1 << INDEX_BITS,
    /* The parts of MPICH's error codes, and how many it lets a program add. */
    CLASS_MASK = 0x7f,
    ADDED_CLASS = 0x40000000,
    ADDED_CODES_MAX = 8192,
    OMPI_ERR_UNKNOWN = 14,
};

/* Two hash tables of the predefined handles, which are only read once they are filled. */
static struct entry {
    uint64_t key; /* never 0 */
    word address;
    const struct predefined *handle;
} by_address[INDEX_SIZE], by_carriers[INDEX_SIZE];

static int by_fortran[KIND_COUNT - COMM][OMPI_FORTRAN_HANDLE_LIMIT];
static word file_null;

static _Atomic int added_codes[ADDED_CODES_MAX];
static atomic_uint added_count;

/* The entry for `key`, or the empty one where it belongs. */
static struct entry *look_up(struct entry *table, uint64_t key)
{
    size_t slot = key * 0x9e3779b97f4a7c15 >> (64 - INDEX_BITS);

    while (table[slot].key && table[slot].key != key)
        slot = (slot + 1) % INDEX_SIZE;
    return &table[slot];
}

/* The carrier has requests and messages of one value. */
static uint64_t key_of(enum kind kind, word carriers)
{
    return (uint64_t)kind << 32 | (uint32_t)carriers;
}

static void add(struct entry *table, uint64_t key, word address, const struct predefined *handle)
{
    struct entry *entry = look_up(table, key);

    if (!entry->key)
        *entry = (struct entry){key, address, handle};
}

static void load(void)
{
    for (const struct predefined *handle = ompi_predefined; handle->symbol; handle++) {
        const word address = (word)program_mpi_find_variable(handle->symbol);

        if (!address)
            continue;
        add(by_address, address, address, handle);
        add(by_carriers, key_of(handle->kind, handle->carriers), address, handle);
        by_fortran[handle->kind - COMM][handle->fortran] = handle->carriers;
    }
    file_null = (word)program_mpi_find_variable("ompi_mpi_file_null");
}

void ompi_values_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
}

static word handle_in(enum kind kind, enum language language, word value)
{
    if (kind == FH && language == LANGUAGE_FORTRAN)
        return (word)CARRIER(PMPI_File_f2c)((MPI_Fint)value);
    if (kind == FH)
        return value == file_null ? (word)MPI_FILE_NULL : value;
    if (language == LANGUAGE_FORTRAN)
        return (uint32_t)value < OMPI_FORTRAN_HANDLE_LIMIT ? by_fortran[kind - COMM][(int)value]
                                                           : (int)value;
    if (value & 1)
        return (int)(value >> 1);

    const struct entry *entry = look_up(by_address, value);
    return entry->key ? entry->handle->carriers : 0;
}

static word handle_out(enum kind kind, enum language language, word value)
{
    if (kind == FH && language == LANGUAGE_FORTRAN)
        return CARRIER(PMPI_File_c2f)((MPI_File)value);
    if (kind == FH)
        return (MPI_File)value == MPI_FILE_NULL ? file_null : value;

    const struct entry *entry = look_up(by_carriers, key_of(kind, value));
    if (language == LANGUAGE_C)
        return entry->key ? entry->address : 2 * (word)(uint32_t)value + 1;
    if (entry->key)
        return entry->handle->fortran;
    return (int)value == 0 ? -1 : (int)value;
}

/* A bit that Open MPI does not know is left for the carrier to refuse. */
static int assertion_in(int own)
{
    int carriers = own & ~((1 << OMPI_ASSERTION_COUNT) - 1);

    for (int bit = 0; bit < OMPI_ASSERTION_COUNT; bit++)
        if (own & 1 << bit)
            carriers |= ompi_assertions[bit];
    return carriers;
}

word ompi_value_in(enum kind kind, enum language language, word value)
{
    if (kind_is_handle(kind))
        return handle_in(kind, language, value);
    if (kind == ASSERT)
        return assertion_in((int)value);
    for (const struct pair *pair = ompi_constants[kind].first; pair != ompi_constants[kind].end;
         pair++)
        if (pair->own == (int)value)
            return pair->carriers;
    return (int)value;
}

static int constant_out(enum kind kind, int value, int otherwise)
{
    for (const struct pair *pair = ompi_constants[kind].first; pair != ompi_constants[kind].end;
         pair++)
        if (pair->carriers == value)
            return pair->own;
    return otherwise;
}

void ompi_note_added_code(int code)
{
    added_codes[added_count++ % ADDED_CODES_MAX] = code;
}

static int code_out(int code)
{
    if (code == MPI_SUCCESS || code & ADDED_CLASS)
        return code;
    for (unsigned i = 0; i < added_count && i < ADDED_CODES_MAX; i++)
        if (added_codes[i] == code)
            return code;
    return constant_out(CODE, code == MPI_ERR_LASTCODE ? code : code & CLASS_MASK,
                        OMPI_ERR_UNKNOWN);
}

word ompi_value_out(enum kind kind, enum language language, word value)
{
    if (kind_is_handle(kind))
        return handle_out(kind, language, value);
    if (kind == CODE)
        return code_out((int)value);
    if (kind == INDEX && language == LANGUAGE_FORTRAN && (int)value != MPI_UNDEFINED)
        return (int)value + 1;
    return constant_out(kind, (int)value, (int)value);
}

void ompi_status_in(const struct ompi_status *status, MPI_Status *carriers)
{
    carriers->count_lo = (int)(uint32_t)status->length;
    carriers->count_hi_and_cancelled = (int)(uint32_t)(status->length >> 32 << 1);
    if (status->cancelled)
        carriers->count_hi_and_cancelled |= 1;
    carriers->MPI_SOURCE = (int)ompi_value_in(RANK, LANGUAGE_C, status->source);
    carriers->MPI_TAG = status->tag;
}

void ompi_status_out(const MPI_Status *carriers, struct ompi_status *status)
{
    const uint64_t high = (uint32_t)carriers->count_hi_and_cancelled;

    status->length = high >> 1 << 32 | (uint32_t)carriers->count_lo;
    status->cancelled = (int)(high & 1);
    status->source = (int)ompi_value_out(RANK, LANGUAGE_C, carriers->MPI_SOURCE);
    status->tag = carriers->MPI_TAG;
}
