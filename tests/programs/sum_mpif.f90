! A rank for the job of relay.c, through mpif.h and with MPI_IN_PLACE.
program sum_mpif
  implicit none
  include 'mpif.h'
  integer :: rank, ranks, value, error, status(MPI_STATUS_SIZE)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 0, value, 1, MPI_INTEGER, &
                    MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, status, error)
  call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  print '(i0, a, i0)', rank, ' mpif.h sum ', value
  call MPI_Finalize(error)
end program
