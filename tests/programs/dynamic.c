/* dynamic FUNCTION [handle]: call one of the functions that add processes to a job. With "handle",
 * errors are returned, and it says whether it got the right one. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int call(const char *function)
{
    char port[MPI_MAX_PORT_NAME] = "none", *command = "true";
    MPI_Info info = MPI_INFO_NULL;
    MPI_Comm other;
    int one = 1;

    if (strcmp(function, "MPI_Comm_spawn") == 0)
        return MPI_Comm_spawn(command, MPI_ARGV_NULL, 1, info, 0, MPI_COMM_WORLD, &other, nullptr);
    if (strcmp(function, "MPI_Comm_spawn_multiple") == 0)
        return MPI_Comm_spawn_multiple(1, &command, nullptr, &one, &info, 0, MPI_COMM_WORLD, &other,
                                       nullptr);
    if (strcmp(function, "MPI_Comm_connect") == 0)
        return MPI_Comm_connect(port, info, 0, MPI_COMM_WORLD, &other);
    if (strcmp(function, "MPI_Comm_accept") == 0)
        return MPI_Comm_accept(port, info, 0, MPI_COMM_WORLD, &other);
    if (strcmp(function, "MPI_Comm_join") == 0)
        return MPI_Comm_join(0, &other);
    if (strcmp(function, "MPI_Publish_name") == 0)
        return MPI_Publish_name("service", info, port);
    return MPI_Open_port(info, port);
}

int main(int argc, char **argv)
{
    int class;

    MPI_Init(&argc, &argv);
    if (argc > 2)
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(call(argv[1]), &class);
    puts(class == MPI_ERR_UNSUPPORTED_OPERATION ? "unsupported" : "something else");
    return MPI_Finalize();
}
