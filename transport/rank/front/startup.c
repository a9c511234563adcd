/* The start of MPI: refuse an MPI that cannot run this job, and prepare the collectives. */
#include "transport/rank/collectives/collective.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/pmi_client.h"
#include "transport/rank/site_mpi.h"
#include "transport/rank/ucx/mpi_context.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool needs_routing(const struct rank_layout *layout)
{
    return layout->site_count > 1 || layout->route_tcp;
}

/* Any MPI answers this before it has started, and none has a longer answer than MPICH. */
static void read_version(char version[MPI_MAX_LIBRARY_VERSION_STRING])
{
    typeof(&PMPI_Get_library_version) get = library_find("PMPI_Get_library_version");
    int length;

    if (!get || get(version, &length) != MPI_SUCCESS)
        snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "an unknown MPI");
}

static void check_abi(const char *version)
{
    if (library_has_mpich_abi())
        return;
    if (strncmp(version, "MPICH", strlen("MPICH")) == 0)
        process_fail("the program uses the standard MPI ABI (libmpi_abi), whose messages cannot be "
                     "routed; rebuild it with MPICH's mpicc");
    process_fail("the program uses %.*s, whose messages cannot be routed directly; give --mpi "
                 "carried",
                 (int)strcspn(version, ",\n"), version);
}

/* This comes before MPI starts, as another network module would try to reach other sites
 * unencrypted. */
static void check_device(const char *version)
{
    char why[SITE_MPI_WHY_MAX];

    if (!site_mpi_uses_ucx(version, why))
        process_fail("%s", why);
}

/* With over 2 KiB, the ch4 device of MPICH 4.0 reduces wrongly if rank 0 of the communicator is
 * alone on its node and others are not. MPICH's generic algorithms are right. */
static void avoid_wrong_reduce(const char *version)
{
    char major;

    if (sscanf(version, "MPICH Version: %c", &major) == 1 && major == '4')
        setenv(MPI_VARIABLE("MPIR_CVAR_REDUCE_DEVICE_COLLECTIVE"), "0", 0);
}

/* A program can follow another that has ended MPI, but gateways and the link cannot start afresh.
 */
static void take_rank(const struct rank_layout *layout)
{
    struct rank_page *page = process_page();
    uint32_t before = __atomic_fetch_or(&page->flags, RANK_TAKEN | RANK_USED, __ATOMIC_SEQ_CST);

    if (before & RANK_TAKEN
        || (before & RANK_USED
            && (needs_routing(layout) || process_is_carried() || !pmi_is_open())))
        process_fail("a second program, %s, started MPI, but a rank can start MPI only once; run "
                     "each program as a job of its own, or have the rank start it with mpiexec",
                     program_invocation_short_name);
    page->pid = getpid();
}

static void before_start(enum context_start start)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];

    if (!site_mpi_admit())
        return;
    const struct rank_layout *layout = process_layout();
    if (!layout && getenv(RANK_LAYOUT_VARIABLE))
        process_fail("a wrapper closed the descriptors that this rank inherited; make it pass them "
                     "on (close_fds=False in Python), or use mpiexec for an MPI program that is no "
                     "part of the job");
    if (!layout)
        return;
    if (mpi_context.start == START_UNSEEN)
        take_rank(layout);
    mpi_context.start = start;
    read_version(version);
    avoid_wrong_reduce(version);
    if (process_is_carried())
        return;
    if (needs_routing(layout)) {
        check_abi(version);
        check_device(version);
    }
    site_mpi_prepare(library_find, true);
}

static void check_size(const struct rank_layout *layout)
{
    int (*get_size)(any_handle, int *) = library_require("PMPI_Comm_size");
    int size;

    get_size(LIBRARY_WORLD, &size);
    if (size == (int)layout->size)
        return;
    if (size == 1)
        process_fail(
            "MPI started on its own, and not as one of the job's %u ranks; use an MPI "
            "that speaks PMI-1 or PMIx, and keep PMI_FD, PMI_RANK and PMI_SIZE in its environment",
            layout->size);
    process_fail("MPI started with %d ranks in a job of %u; keep PMI_FD, PMI_RANK and PMI_SIZE as "
                 "gridrun sets them",
                 size, layout->size);
}

static void note_thread_level(void)
{
    int level;

    mpi_context.one_thread =
        ((typeof(&PMPI_Query_thread))library_require("PMPI_Query_thread"))(&level) == MPI_SUCCESS
        && level < MPI_THREAD_MULTIPLE;
}

static int after_start(int result)
{
    const struct rank_layout *layout = process_layout();

    if (!layout || result != MPI_SUCCESS)
        return result;
    check_size(layout);
    note_thread_level();
    if (needs_routing(layout) && !(process_page()->flags & RANK_ROUTED))
        process_fail("the program's MPI does not use UCX as a shared library, though it says so, "
                     "and its messages cannot be routed; give --mpi carried");
    if (layout->site_count == 1)
        return result;
    if (pmi_has(CONTEXT_NO_INIT_KEY))
        mpi_context.some_are_unseen = pmi_has(CONTEXT_UNSEEN_KEY);
    else if (!layout->native_collectives)
        collective_start();
    return result;
}

ENTRY(Init, (int *argc, char ***argv), (argc, argv))
{
    before_start(START_INIT);
    return after_start(ENTRY_REAL(Init)(argc, argv));
}

ENTRY(Init_thread, (int *argc, char ***argv, int required, int *provided),
      (argc, argv, required, provided))
{
    before_start(START_INIT);
    return after_start(ENTRY_REAL(Init_thread)(argc, argv, required, provided));
}

/* Sessions alone give no MPI_COMM_WORLD, so such a program's collectives are left to MPICH. */
ENTRY(Session_init, (any_handle info, any_handle handler, void *session), (info, handler, session))
{
    before_start(START_SESSION);
    return ENTRY_REAL(Session_init)(info, handler, session);
}
