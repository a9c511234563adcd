! See relay.c.
program relay
    use mpi_f08
    implicit none
    integer :: rank, size, total
    integer, asynchronous :: got
    type(MPI_Request) :: request
    logical :: done

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, size)
    call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, request)
    call MPI_Send(rank, 1, MPI_INTEGER, mod(rank + 1, size), 0, MPI_COMM_WORLD)
    done = .false.
    do while (.not. done)
        call MPI_Test(request, done, MPI_STATUS_IGNORE)
    end do
    call MPI_Allreduce(got, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    print '(i0, " Fortran got ", i0, " sum ", i0)', rank, got, total
    call MPI_Finalize()
end program relay
