/* Looks for optional functions of MPI, as a program built for several versions does. With an
 * argument, only asks which MPI it has. */
#include <mpi.h>
#include <stdio.h>

/* No MPI but Intel's has the second. */
#pragma weak MPI_Comm_idup
#pragma weak MPIX_Put_notify
int MPIX_Put_notify(void);

int main(int argc, char **argv)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, has_started;

    MPI_Initialized(&has_started);
    MPI_Get_library_version(version, &length);
    if (argc > 1)
        return puts(version) < 0;
    MPI_Init(&argc, &argv);
    printf("old %s, new %s\n", MPI_Comm_idup ? "yes" : "no", MPIX_Put_notify ? "yes" : "no");
    return MPI_Finalize();
}
