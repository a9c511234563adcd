! Each rank writes its digit into the file "data" through each of Fortran's three interfaces in turn.
subroutine write_by_header(rank, ranks)
  implicit none
  include 'mpif.h'
  integer :: rank, ranks, file, error

  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_WRONLY, MPI_INFO_NULL, file, error)
  call MPI_File_write_at(file, int(ranks + rank, MPI_OFFSET_KIND), achar(48 + rank), 1, &
                         MPI_CHARACTER, MPI_STATUS_IGNORE, error)
  call MPI_File_close(file, error)
end subroutine

subroutine write_by_module(rank)
  use mpi
  implicit none
  integer :: rank, file, error

  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_WRONLY + MPI_MODE_APPEND, MPI_INFO_NULL, &
                     file, error)
  call MPI_File_write_ordered(file, achar(48 + rank), 1, MPI_CHARACTER, MPI_STATUS_IGNORE, error)
  call MPI_File_close(file, error)
end subroutine

program open_fortran
  use mpi_f08
  implicit none
  type(MPI_File) :: file
  integer :: rank, ranks
  character :: digit

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  digit = achar(48 + rank)
  call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL)
  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_WRONLY + MPI_MODE_CREATE, MPI_INFO_NULL, file)
  call MPI_File_write_at_all(file, int(rank, MPI_OFFSET_KIND), digit, 1, MPI_CHARACTER, &
                             MPI_STATUS_IGNORE)
  call MPI_File_close(file)
  call write_by_header(rank, ranks)
  call write_by_module(rank)
  call MPI_Finalize()
end program
