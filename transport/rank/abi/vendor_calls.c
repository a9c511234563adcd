#include "transport/rank/abi/vendor_calls.h"

#include "transport/rank/abi/function.h"
#include "transport/rank/abi/ompi/values.h"
#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/site_mpi.h"

#include <limits.h>
#include <mpi.h>
#include <string.h>

/* Room for a handle that MPI writes: an int in MPICH's ABI, and a pointer in Open MPI's. */
union handle {
    int narrow;
    word wide;
};

static struct {
    bool is_wide;
    word world, byte, no_status;
    int any_source, tag_ub;
    word lanes[LANE_COUNT];

    int (*Isend)(const void *, int, word, int, int, word, union handle *);
    int (*Issend)(const void *, int, word, int, int, word, union handle *);
    int (*Irecv)(void *, int, word, int, int, word, union handle *);
    int (*Test)(union handle *, int *, word);
    int (*Testsome)(int, void *, int *, int *, word);
} mpi;

static void *require(const char *name)
{
    void *found = program_mpi_find(name);

    if (!found)
        process_fail("the program's MPI has no %s; use one that has the profiling interface", name);
    return found;
}

/* For rare calls, with the thread's state set. */
#define CALL(name, ...)                                                                            \
    check("MPI_" #name,                                                                            \
          (int)function_invoke(require("PMPI_" #name), (word[PARAMETERS_MAX]){__VA_ARGS__}))

static void check(const char *function, int code)
{
    if (code != MPI_SUCCESS)
        process_fail("%s failed with code %d in the site's own MPI; try that MPI with gridcheck",
                     function, code);
}

static word value_of(union handle handle)
{
    return mpi.is_wide ? handle.wide : handle.narrow;
}

static union handle handle_of(word value)
{
    return mpi.is_wide ? (union handle){.wide = value} : (union handle){.narrow = (int)value};
}

static word constant(enum kind kind, word carriers)
{
    return mpi.is_wide ? ompi_value_out(kind, LANGUAGE_C, carriers) : carriers;
}

static void bind(void)
{
    mpi.is_wide = program_mpi_abi() == ABI_OPEN_MPI;
    mpi.world = constant(COMM, MPI_COMM_WORLD);
    mpi.byte = constant(TYPE, MPI_BYTE);
    mpi.any_source = (int)constant(RANK, MPI_ANY_SOURCE);
    mpi.tag_ub = (int)constant(KEY, MPI_TAG_UB);
    mpi.no_status = mpi.is_wide ? 0 : (word)MPI_STATUS_IGNORE;
    mpi.Isend = require("PMPI_Isend");
    mpi.Issend = require("PMPI_Issend");
    mpi.Irecv = require("PMPI_Irecv");
    mpi.Test = require("PMPI_Test");
    mpi.Testsome = require("PMPI_Testsome");
}

static void check_world(int rank, int size)
{
    int its_rank, its_size;

    CALL(Comm_rank, mpi.world, (word)&its_rank);
    CALL(Comm_size, mpi.world, (word)&its_size);
    if (its_rank != rank || its_size != size)
        process_fail("the program's MPI started as rank %d of %d, and not as rank %d of its site's "
                     "%d; keep the PMI_ variables as gridrun sets them, or try --route tcp",
                     its_rank, its_size, rank, size);
}

/* Returns the highest tag. */
static int join_world(int rank, int size)
{
    union handle bodies;
    int provided, found, *highest_tag;

    bind();
    CALL(Init_thread, 0, 0, MPI_THREAD_SERIALIZED, (word)&provided);
    check_world(rank, size);
    CALL(Comm_dup, mpi.world, (word)&bodies);
    mpi.lanes[LANE_ENVELOPES] = mpi.world;
    mpi.lanes[LANE_BODIES] = value_of(bodies);
    CALL(Comm_get_attr, mpi.world, mpi.tag_ub, (word)&highest_tag, (word)&found);
    return found ? *highest_tag : SHRT_MAX;
}

static int start(int rank, int size)
{
    program_mpi_enter(PROGRAM_MPI_CALLED);
    if (size > 1)
        site_mpi_narrow();
    site_mpi_prepare(program_mpi_find, size > 1);
    int highest_tag = size > 1 ? join_world(rank, size) : SHRT_MAX;
    site_mpi_restore();
    program_mpi_enter(PROGRAM_MPI_IDLE);
    return highest_tag;
}

/* Over TCP, its ranks can wait for ever for each other to close their endpoints. */
static bool is_mpich_on_ucx(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;

    CALL(Get_library_version, (word)version, (word)&length);
    return !mpi.is_wide && strstr(version, "ch4:ucx");
}

/* All ranks have met in the carrier's MPI_Finalize by now, so nothing is lost without this one. */
static void stop(void)
{
    program_mpi_enter(PROGRAM_MPI_CALLED);
    if (!is_mpich_on_ucx()) {
        union handle bodies = handle_of(mpi.lanes[LANE_BODIES]);

        CALL(Comm_free, (word)&bodies);
        CALL(Finalize, 0);
    }
    program_mpi_enter(PROGRAM_MPI_IDLE);
}

static vendor_request send(enum lane lane, const void *bytes, int length, int peer, int tag,
                           bool synchronous)
{
    union handle request;

    program_mpi_enter(PROGRAM_MPI_CALLED);
    if (synchronous)
        check("MPI_Issend",
              mpi.Issend(bytes, length, mpi.byte, peer, tag, mpi.lanes[lane], &request));
    else
        check("MPI_Isend",
              mpi.Isend(bytes, length, mpi.byte, peer, tag, mpi.lanes[lane], &request));
    program_mpi_enter(PROGRAM_MPI_IDLE);
    return value_of(request);
}

static vendor_request receive(enum lane lane, void *bytes, int length, int peer, int tag)
{
    const int source = peer == ANY_PEER ? mpi.any_source : peer;
    union handle request;

    program_mpi_enter(PROGRAM_MPI_CALLED);
    check("MPI_Irecv", mpi.Irecv(bytes, length, mpi.byte, source, tag, mpi.lanes[lane], &request));
    program_mpi_enter(PROGRAM_MPI_IDLE);
    return value_of(request);
}

static bool test(vendor_request request)
{
    union handle handle = handle_of(request);
    int is_complete;

    program_mpi_enter(PROGRAM_MPI_POLLED);
    check("MPI_Test", mpi.Test(&handle, &is_complete, mpi.no_status));
    program_mpi_enter(PROGRAM_MPI_IDLE);
    return is_complete;
}

static int test_some(const vendor_request *requests, int count, int *complete)
{
    union {
        int narrow[TEST_SOME_MAX];
        word wide[TEST_SOME_MAX];
    } handles;
    int found;

    if (mpi.is_wide)
        memcpy(handles.wide, requests, count * sizeof *requests);
    else
        for (int i = 0; i < count; i++)
            handles.narrow[i] = (int)requests[i];
    program_mpi_enter(PROGRAM_MPI_POLLED);
    check("MPI_Testsome", mpi.Testsome(count, &handles, &found, complete, mpi.no_status));
    program_mpi_enter(PROGRAM_MPI_IDLE);
    return found;
}

static void cancel(vendor_request request)
{
    union handle handle = handle_of(request);

    program_mpi_enter(PROGRAM_MPI_CALLED);
    CALL(Cancel, (word)&handle);
    CALL(Wait, (word)&handle, mpi.no_status);
    program_mpi_enter(PROGRAM_MPI_IDLE);
}

const struct vendor_calls vendor_calls = {
    .start = start,
    .stop = stop,
    .send = send,
    .receive = receive,
    .test = test,
    .test_some = test_some,
    .cancel = cancel,
};
