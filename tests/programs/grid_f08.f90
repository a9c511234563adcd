! Prints each rank and its new rank in a ring that may be reordered: first through mpi_f08, and
! then through the older binding.
program grid
    use mpi_f08
    implicit none
    integer :: rank, size, placed, placed_old
    type(MPI_Comm) :: ring

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, size)
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [size], [.true.], .true., ring)
    call MPI_Comm_rank(ring, placed)
    call place_old(size, placed_old)
    print '(i0, ": ", i0, " ", i0)', rank, placed, placed_old
    call MPI_Finalize()
end program grid

subroutine place_old(size, placed)
    use mpi
    implicit none
    integer :: size, placed, ring, error

    call MPI_Cart_create(MPI_COMM_WORLD, 1, [size], [.true.], .true., ring, error)
    call MPI_Comm_rank(ring, placed, error)
end subroutine place_old
