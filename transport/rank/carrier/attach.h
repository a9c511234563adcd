/* What the front and the core know of each other. No MPI's type appears here. */
#ifndef TRANSPORT_RANK_CARRIER_ATTACH_H
#define TRANSPORT_RANK_CARRIER_ATTACH_H

#include <stddef.h>
#include <stdint.h>

#define CORE_LIBRARY_NAME "libgridrun-core.so"
/* The carrier asks for the core by this name, which is written over "libucp.so.0". */
#define CORE_SONAME "gridrun.so"

/* Each lane is a communicator of the site's ranks. */
enum lane { LANE_ENVELOPES, LANE_BODIES, LANE_COUNT };
enum { ANY_PEER = -1, TEST_SOME_MAX = 256 };

typedef intptr_t vendor_request;

/* The program's own MPI, for one thread at a time. An error in any call ends the job. */
struct vendor_calls {
    /* Join the site's world as `rank` of `size`, and return the highest tag. With a size of 1 that
     * MPI is left alone, and none of the other calls may be made. */
    int (*start)(int rank, int size);
    void (*stop)(void);
    vendor_request (*send)(enum lane lane, const void *bytes, int length, int peer, int tag,
                           bool synchronous);
    vendor_request (*receive)(enum lane lane, void *bytes, int length, int peer, int tag);
    /* A request is used up once it has been found complete, or cancelled. */
    bool (*test)(vendor_request request);
    int (*test_some)(const vendor_request *requests, int count, int *complete);
    void (*cancel)(vendor_request request);
};

/* The core's entry, called once, before any function of the `carrier` that dlopen() gave. */
void core_attach(void *carrier, const struct vendor_calls *calls);

#endif
