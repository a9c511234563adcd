/* Serving a program of Open MPI's ABI. */
#ifndef TRANSPORT_RANK_ABI_OMPI_ADAPTERS_H
#define TRANSPORT_RANK_ABI_OMPI_ADAPTERS_H

#include "transport/rank/abi/function.h"

/* What serves a function whose `carry` is set. */
adapter *ompi_adapter(struct function *function);

#endif
