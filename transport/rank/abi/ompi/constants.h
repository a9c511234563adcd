/* Open MPI's constants beside the carrier's, where they differ. */
#ifndef TRANSPORT_RANK_ABI_OMPI_CONSTANTS_H
#define TRANSPORT_RANK_ABI_OMPI_CONSTANTS_H

#include "transport/rank/abi/function.h"

/* A predefined handle is the address of an object in C, and a small number in Fortran. */
struct predefined {
    enum kind kind;
    int carriers;
    int fortran;
    const char *symbol;
};

enum { OMPI_FORTRAN_HANDLE_LIMIT = 128 };

/* Up to a nullptr symbol. */
extern const struct predefined ompi_predefined[];

struct pair {
    int own, carriers;
};

/* By kind of integer. */
extern const struct pairs {
    const struct pair *first, *end;
} ompi_constants[KIND_COUNT];

/* The carrier's flag for each bit of a window's assertion, from the lowest. */
enum { OMPI_ASSERTION_COUNT = 5 };
extern const int ompi_assertions[OMPI_ASSERTION_COUNT];

#endif
