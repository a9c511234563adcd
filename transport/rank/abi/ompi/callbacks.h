/* The carrier's calls of a program of Open MPI's ABI: operations, error handlers and
 * generalized requests. */
#ifndef TRANSPORT_RANK_ABI_OMPI_CALLBACKS_H
#define TRANSPORT_RANK_ABI_OMPI_CALLBACKS_H

#include "transport/rank/abi/function.h"

/* What the carrier is given for a parameter that is CALLBACK(kind). */
word ompi_callback(enum kind kind, enum language language, void *function);

adapter ompi_start_generalized_request;

#endif
