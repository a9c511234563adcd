/* The program's own MPI, of either ABI, as the link uses it. */
#ifndef TRANSPORT_RANK_ABI_VENDOR_CALLS_H
#define TRANSPORT_RANK_ABI_VENDOR_CALLS_H

#include "transport/rank/carrier/attach.h"

extern const struct vendor_calls vendor_calls;

#endif
