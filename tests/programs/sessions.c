/* Starts and ends MPI twice, and adds up the ranks each time. */
#include <mpi.h>
#include <stdio.h>

int main(void)
{
    for (int round = 1; round <= 2; round++) {
        MPI_Session session;
        MPI_Group group;
        MPI_Comm all;
        int rank, sum;

        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
        MPI_Comm_rank(all, &rank);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, all);
        if (rank == 0)
            printf("round %d sum %d\n", round, sum);
        MPI_Comm_free(&all);
        MPI_Group_free(&group);
        MPI_Session_finalize(&session);
    }
    return 0;
}
