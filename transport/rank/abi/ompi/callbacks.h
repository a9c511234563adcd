/* The carrier's calls of a program of Open MPI's ABI: operations, error handlers, generalized
 * requests, and the exceptions of the C++ bindings. */
#ifndef TRANSPORT_RANK_ABI_OMPI_CALLBACKS_H
#define TRANSPORT_RANK_ABI_OMPI_CALLBACKS_H

#include "transport/rank/abi/function.h"

/* What the carrier is given for a parameter that is CALLBACK(kind). */
word ompi_callback(enum kind kind, enum language language, void *function);

adapter ompi_set_cxx_operation;
adapter ompi_start_generalized_request;

/* After a call that failed: throw, if the object that it was about has ERRORS_THROW_EXCEPTIONS. */
void ompi_throw_if_wanted(const struct function *function, const word *passed, int code);

#endif
