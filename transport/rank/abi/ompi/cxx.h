/* Where the C++ bindings of Open MPI 4 reach into their library. */
#ifndef TRANSPORT_RANK_ABI_OMPI_CXX_H
#define TRANSPORT_RANK_ABI_OMPI_CXX_H

#include "transport/rank/abi/function.h"

/* They create every operation with one function of theirs, and then name the program's. */
bool ompi_is_cxx_operation(void *function);
adapter ompi_set_cxx_operation;

adapter ompi_create_cxx_handler;

/* Which class a communicator has. */
adapter ompi_find_cxx_class;

/* After a call that failed: throw, if the object that it was about has ERRORS_THROW_EXCEPTIONS. */
void ompi_throw_if_wanted(const struct function *function, const word *passed, int code);

#endif
