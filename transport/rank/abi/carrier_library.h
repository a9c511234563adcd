/* The carrier and the core, which are loaded where only the front can see them. */
#ifndef TRANSPORT_RANK_ABI_CARRIER_LIBRARY_H
#define TRANSPORT_RANK_ABI_CARRIER_LIBRARY_H

/* The core's definition of `symbol`, else the carrier's, else nullptr. The first call loads both,
 * or ends the rank. The lookup is slow, so keep its result. */
void *carrier_find(const char *symbol);

/* The same, kept in `*kept`. Ends the rank if there is none. */
void *carrier_require(void *_Atomic *kept, const char *symbol);

/* A function of the carrier's that has been declared, as MPICH's mpi.h does. */
#define CARRIER(name)                                                                              \
    (__extension__({                                                                               \
        static void *_Atomic kept;                                                                 \
        (typeof(&(name)))carrier_require(&kept, #name);                                            \
    }))

#endif
