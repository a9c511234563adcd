/* device CALL BYTES: the first and the last rank make the call, with a buffer that stands in for a
 * GPU's memory: addresses that are reserved, and that the processor cannot touch.
 *
 * The calls "overrun" and "unmapped" are ordinary mistakes instead, and "healthy" makes none. */
#include "cases.h"

#include <signal.h>
#include <sys/mman.h>

static const char *call;
static char *host, *device;
static int bytes, peer;

static int is(const char *name)
{
    return strcmp(call, name) == 0;
}

static void transfer(void *from, void *to, int count, MPI_Datatype type)
{
    if (rank == 0)
        MPI_Send(from, count, type, peer, 0, WORLD);
    else if (peer == 0)
        MPI_Recv(to, count, type, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void point_to_point(void)
{
    MPI_Datatype strided;

    MPI_Type_vector(bytes / 8, 4, 8, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    if (is("send"))
        transfer(device, host, bytes, MPI_BYTE);
    if (is("receive"))
        transfer(host, device, bytes, MPI_BYTE);
    if (is("send-strided"))
        transfer(device, host, 1, strided);
    if (is("receive-strided"))
        transfer(host, device, 1, strided);
    if (is("overrun"))
        transfer(host, device - bytes / 2, bytes, MPI_BYTE);
    if (is("unmapped"))
        transfer(host, (void *)4096, bytes, MPI_BYTE);
}

static void collective(void)
{
    if (is("bcast"))
        MPI_Bcast(rank == 0 ? host : device, bytes, MPI_BYTE, 0, WORLD);
    if (is("allreduce"))
        MPI_Allreduce(MPI_IN_PLACE, device, bytes / 4, MPI_INT, MPI_SUM, WORLD);
    if (is("gather"))
        MPI_Gather(host, bytes / size, MPI_BYTE, device, bytes / size, MPI_BYTE, 0, WORLD);
}

static void one_sided(void)
{
    MPI_Win window;

    MPI_Win_create(is("window") ? device : host, bytes, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank == 0 && (is("put") || is("window")))
        MPI_Put(is("put") ? device : host, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, window);
    if (rank == 0 && is("get"))
        MPI_Get(device, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, window);
    if (rank == 0 && is("accumulate"))
        MPI_Accumulate(device, 2, MPI_INT, peer, 0, 2, MPI_INT, MPI_SUM, window);
    if (rank == 0 && is("fetch"))
        MPI_Fetch_and_op(host, device, MPI_INT, peer, 0, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static void open_device(int signal)
{
    // NOLINTNEXTLINE(bugprone-signal-handler): on Linux it is a bare system call
    mprotect(device, bytes, PROT_READ | PROT_WRITE);
}

/* The address is a device's, but no data lies there. Then the program's own handler gets a fault.
 */
static void healthy(void)
{
    MPI_Aint places[] = {-16, -8};
    MPI_Datatype below;
    MPI_Win window;

    MPI_Type_create_hindexed_block(2, 4, places, MPI_BYTE, &below);
    MPI_Type_commit(&below);
    transfer(device, device, 1, below);
    transfer(device, device, 0, MPI_BYTE);
    MPI_Bcast(device, 1, below, 0, WORLD);
    MPI_Gather(host, 1, MPI_BYTE, rank == 0 ? host + 8 : device, 1, MPI_BYTE, 0, WORLD);
    MPI_Win_create(device, bytes, 1, MPI_INFO_NULL, MPI_COMM_SELF, &window);
    MPI_Win_free(&window);
    MPI_Win_create(host, bytes, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank == 0) {
        MPI_Put(device, 1, below, peer, 0, 8, MPI_BYTE, window);
        MPI_Put(device, 8, MPI_BYTE, MPI_PROC_NULL, 0, 8, MPI_BYTE, window);
    }
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    *(volatile char *)device = 1;
}

int main(int argc, char **argv)
{
    call = argv[1];
    bytes = atoi(argv[2]);
    if (is("healthy"))
        signal(SIGSEGV, open_device);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    peer = size - 1 - rank;
    host = mmap(nullptr, 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    device = host + 4 * MIB;
    CHECK(host != MAP_FAILED && mprotect(device, 4 * MIB, PROT_NONE) == 0);
    if (is("healthy"))
        healthy();
    point_to_point();
    collective();
    one_sided();
    return MPI_Finalize();
}
