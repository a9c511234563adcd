#include "transport/rank/front/finalize.h"

#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/files/file_calls.h"
#include "transport/rank/files/file_server.h"
#include "transport/rank/files/remote_file.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/pmi_client.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"
#include "transport/rank/ucx/worker.h"

#include <string.h>
#include <unistd.h>

/* Messages through UCX do not end a sleep, so UCX is polled again after this long. */
enum { NAP_NS = 1000000 };

/* Versions of MPICH before 4.2 cannot start MPI again, and have their own barrier after the
 * disconnects. */
static bool is_recent(void)
{
    return strverscmp(mpi_context.version, "4.2") >= 0;
}

void finalize_meet(void)
{
    struct rank_page *page = process_page();

    if (page->flags & RANK_FINALIZED)
        return;
    file_calls_finish();

    /* A barrier after the last one need not cross the WAN. */
    int pmi = pmi_enter_barrier(!is_recent());
    while (!pmi_barrier_has_ended(pmi)) {
        bool moved = false;

        for (unsigned i = 0; i < worker_count; i++)
            moved |= worker_advance(workers[i]);
        if (!moved)
            gateway_wait(pmi, NAP_NS);
    }
    file_server_stop();
    page->flags |= RANK_FINALIZED;
}

static int meet_on_deletion(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    finalize_meet();
    return MPI_SUCCESS;
}

/* MPICH 5 has a barrier before the disconnects too, in which a send whose request was freed would
 * never end. The ranks meet ahead of it, as MPI_COMM_WORLD is freed: the program's own callbacks on
 * MPI_COMM_SELF, which may still communicate, have run by then. */
ENTRY(Finalize, (void), ())
{
    if (mpi_context.handle && gateway_is_open() && is_recent()) {
        typeof(&PMPI_Comm_create_keyval) create = library_require("PMPI_Comm_create_keyval");
        typeof(&PMPI_Comm_set_attr) set = library_require("PMPI_Comm_set_attr");
        int key;

        if (create(MPI_COMM_NULL_COPY_FN, meet_on_deletion, &key, nullptr) == MPI_SUCCESS)
            set(MPI_COMM_WORLD, key, nullptr);
    }
    int result = ENTRY_REAL(Finalize)();
    if (process_page())
        process_page()->flags &= ~RANK_TAKEN;
    return result;
}

/* MPICH 5 returns as soon as it has told the helper, which has yet to stop the ranks. */
ENTRY(Abort, (any_handle comm, int code), (comm, code))
{
    remote_last_writes();
    int result = ENTRY_REAL(Abort)(comm, code);

    while (result == MPI_SUCCESS && process_page())
        pause();
    return result;
}
