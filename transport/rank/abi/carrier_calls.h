/* Serving calls whose arguments are in MPICH's ABI. */
#ifndef TRANSPORT_RANK_ABI_CARRIER_CALLS_H
#define TRANSPORT_RANK_ABI_CARRIER_CALLS_H

#include "transport/rank/abi/function.h"

/* Set the function's `carry`: a call of the carrier, a substitute for what it lacks, or else a
 * failure that names the function. */
void carrier_bind(struct function *function);

/* What serves a bound function for a program of MPICH's ABI. */
adapter *carrier_adapter_for_mpich(struct function *function);

#endif
