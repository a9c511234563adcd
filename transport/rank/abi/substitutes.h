/* What the bindings of one version of MPICH call, and a carrier of another may lack. */
#ifndef TRANSPORT_RANK_ABI_SUBSTITUTES_H
#define TRANSPORT_RANK_ABI_SUBSTITUTES_H

#include "transport/rank/abi/function.h"

/* What other versions call the function `name`, or else `name`. */
const char *substitute_name(const char *name);

extern const struct named_adapter substitutes[];

/* Whether the program's C++ bindings mark a callback as theirs after they have registered it, which
 * the carrier does not know. Every callback must then have a thunk. */
bool substitute_serves_cxx(void);

/* Register an operation or an error handler through a thunk. */
adapter substitute_carry_callback;

/* Serves MPII_Errhandler_set_cxx, which follows the creation of that handler. */
adapter substitute_carry_cxx_handler;

#endif
