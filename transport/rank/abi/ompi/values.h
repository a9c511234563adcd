/* Handles, constants and statuses, between Open MPI's ABI and the carrier's. "In" is towards the
 * carrier. These facts about Open MPI 4 and 5 stand here so that building needs neither. */
#ifndef TRANSPORT_RANK_ABI_OMPI_VALUES_H
#define TRANSPORT_RANK_ABI_OMPI_VALUES_H

#include "transport/rank/abi/function.h"

#include <mpi.h>

enum {
    OMPI_IN_PLACE = 1,
    OMPI_UNWEIGHTED = 2,
    OMPI_WEIGHTS_EMPTY = 3,
    OMPI_MAX_ERROR_STRING = 256,
    OMPI_MAX_INFO_KEY = 36,
    OMPI_MAX_LIBRARY_VERSION_STRING = 256,
    OMPI_MAX_OBJECT_NAME = 64,
    OMPI_T_ERR_INVALID_INDEX = 57,
    OMPI_T_ERR_INVALID_NAME = 73,
};

/* In every language. Fortran's are aligned as integers. */
struct ompi_status {
    int source, tag, error, cancelled;
    uint64_t length;
} __attribute__((packed, aligned(4)));

static inline bool kind_is_handle(enum kind kind)
{
    return kind >= COMM;
}

/* Find Open MPI's predefined objects, once, before any of the functions below. */
void ompi_values_load(void);

/* For a kind of integer or handle. A handle that is invalid on one side is so on the other. */
word ompi_value_in(enum kind kind, enum language language, word value);
word ompi_value_out(enum kind kind, enum language language, word value);

static inline int ompi_code_out(word code)
{
    return (int)code == MPI_SUCCESS ? MPI_SUCCESS : (int)ompi_value_out(CODE, LANGUAGE_C, code);
}

/* Open MPI returns error classes. A code that the program added is noted, so as to come out whole.
 */
void ompi_note_added_code(int code);

/* All fields but the error, which most calls must leave alone. */
void ompi_status_in(const struct ompi_status *status, MPI_Status *carriers);
void ompi_status_out(const MPI_Status *carriers, struct ompi_status *status);

#endif
