/* Buffers in a GPU's memory, which the library cannot copy to or from the gateway. They are known
 * by being mapped but unreadable. Memory that the processor can reach too needs no such care. */
#ifndef TRANSPORT_RANK_GPU_MEMORY_H
#define TRANSPORT_RANK_GPU_MEMORY_H

#include <mpi.h>

/* Whether data of `type` that is placed at `base` begins in such memory. Takes a system call.
 * There must be some data. */
bool device_holds(const void *base, MPI_Datatype type);

/* End the rank, with a message about a buffer on a GPU. */
[[noreturn]] void device_refuse(void);

#endif
