/* MPI's two functions that return no integer. They need neither MPI to have started. */
#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/rank_process.h"

#include <mpi.h>
#include <stdatomic.h>
#include <time.h>

typedef double clock_function(void);

static double read_time(void)
{
    static _Atomic time_t origin;
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    if (origin == 0)
        atomic_compare_exchange_strong(&origin, &(time_t){}, now.tv_sec);
    return (double)(now.tv_sec - origin) + 1e-9 * (double)now.tv_nsec;
}

static double read_tick(void)
{
    struct timespec tick;

    clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + 1e-9 * (double)tick.tv_nsec;
}

static double serve(clock_function *_Atomic *kept, const char *name, clock_function *ours)
{
    if (!*kept) {
        clock_function *own = !program_mpi_is_undecided() && program_mpi_abi() == ABI_NOT_CARRIED
                                  ? program_mpi_find(name)
                                  : nullptr;

        *kept = own ? own : ours;
    }
    return (*kept)();
}

PROCESS_EXPORT double PMPI_Wtime(void)
{
    static clock_function *_Atomic kept;

    return serve(&kept, "MPI_Wtime", read_time);
}

PROCESS_EXPORT double PMPI_Wtick(void)
{
    static clock_function *_Atomic kept;

    return serve(&kept, "MPI_Wtick", read_tick);
}

[[gnu::alias("PMPI_Wtime")]] PROCESS_EXPORT double MPI_Wtime(void);
[[gnu::alias("PMPI_Wtick")]] PROCESS_EXPORT double MPI_Wtick(void);
