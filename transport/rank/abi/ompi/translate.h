/* Translating a call from Open MPI's ABI, by the kinds of its parameters alone. */
#ifndef TRANSPORT_RANK_ABI_OMPI_TRANSLATE_H
#define TRANSPORT_RANK_ABI_OMPI_TRANSLATE_H

#include "transport/rank/abi/function.h"

/* For C and Fortran. Returns Open MPI's error code. */
adapter ompi_translate;

/* The carrier's value for an integer or a handle that C passes by value. */
word ompi_argument(const struct function *function, const word *arguments, unsigned index);

/* Give the program the carrier's `value`, through its pointer. */
void ompi_store(enum kind kind, enum language language, void *place, word value);

#endif
