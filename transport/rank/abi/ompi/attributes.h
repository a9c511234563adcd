/* Keyvals and attributes of communicators, datatypes and windows, for C and Fortran. */
#ifndef TRANSPORT_RANK_ABI_OMPI_ATTRIBUTES_H
#define TRANSPORT_RANK_ABI_OMPI_ATTRIBUTES_H

#include "transport/rank/abi/function.h"

adapter ompi_create_keyval;
adapter ompi_get_attribute;
adapter ompi_set_attribute;

#endif
