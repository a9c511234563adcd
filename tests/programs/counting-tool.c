/* A profiling tool, as a shared library or linked into a program. It reports what it saw. */
#include <mpi.h>
#include <stdio.h>

static int reductions, others;

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    reductions++;
    return PMPI_Allreduce(sendbuf, recvbuf, count, type, op, comm);
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm)
{
    others++;
    return PMPI_Comm_dup(comm, newcomm);
}

int MPI_Isend_c(const void *buffer, MPI_Count count, MPI_Datatype type, int dest, int tag,
                MPI_Comm comm, MPI_Request *request)
{
    others++;
    return PMPI_Isend_c(buffer, count, type, dest, tag, comm, request);
}

int MPI_Finalize(void)
{
    printf("the tool saw %d reduction and %d other calls\n", reductions, others);
    return PMPI_Finalize();
}
