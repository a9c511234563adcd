/* leftovers abort|crash|wait: ranks that hold shared memory end badly. The last one does so, or
 * with "wait" all print "waiting" and stay. One that aborts ignores SIGTERM, to have time to go on.
 *
 * Each has a System V segment without a key, as UCX has for a moment. Rank 0 also makes what a
 * program may mean to keep: /dev/shm/kept, and a segment with the key 0x6b657074. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char window[] = "/dev/shm/mpich_shar_tmpXXXXXX";
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* MPICH has such a file while it makes a shared window. */
    if (shmget(IPC_PRIVATE, 4096, 0600) < 0 || mkstemp(window) < 0)
        return 99;
    if (rank == 0
        && (shm_open("/kept", O_CREAT | O_RDWR, 0600) < 0
            || shmget(0x6b657074, 4096, IPC_CREAT | 0600) < 0))
        return 99;
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(argv[1], "wait") == 0) {
        dprintf(STDOUT_FILENO, "waiting %d\n", getppid());
        pause();
    }
    if (rank == size - 1) {
        signal(SIGTERM, SIG_IGN);
        if (strcmp(argv[1], "abort") == 0)
            MPI_Abort(MPI_COMM_WORLD, 7);
        else
            raise(SIGKILL);
        dprintf(STDOUT_FILENO, "returned\n");
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
