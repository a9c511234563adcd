/* dynamic FUNCTION: call one of the functions that add processes to a job. */
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv)
{
    char port[MPI_MAX_PORT_NAME] = "none", *command = "true";
    MPI_Info info = MPI_INFO_NULL;
    MPI_Comm other;
    int one = 1;

    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "MPI_Comm_spawn") == 0)
        MPI_Comm_spawn(command, MPI_ARGV_NULL, 1, info, 0, MPI_COMM_WORLD, &other, nullptr);
    else if (strcmp(argv[1], "MPI_Comm_spawn_multiple") == 0)
        MPI_Comm_spawn_multiple(1, &command, nullptr, &one, &info, 0, MPI_COMM_WORLD, &other,
                                nullptr);
    else if (strcmp(argv[1], "MPI_Comm_connect") == 0)
        MPI_Comm_connect(port, info, 0, MPI_COMM_WORLD, &other);
    else if (strcmp(argv[1], "MPI_Comm_accept") == 0)
        MPI_Comm_accept(port, info, 0, MPI_COMM_WORLD, &other);
    else if (strcmp(argv[1], "MPI_Comm_join") == 0)
        MPI_Comm_join(0, &other);
    else if (strcmp(argv[1], "MPI_Publish_name") == 0)
        MPI_Publish_name("service", info, port);
    else
        MPI_Open_port(info, port);
    return MPI_Finalize();
}
