! Creates the file "data" through each of Fortran's three interfaces, and says whether it opened.
subroutine report(interface, error)
  implicit none
  character(*) :: interface
  integer :: error

  print '(a, 1x, l1)', interface, error == 0
end subroutine

subroutine open_by_header
  implicit none
  include 'mpif.h'
  integer :: file, error

  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_WRONLY + MPI_MODE_CREATE, MPI_INFO_NULL, &
                     file, error)
  call report('mpif.h', error)
  if (error == 0) call MPI_File_close(file, error)
end subroutine

subroutine open_by_module
  use mpi
  implicit none
  integer :: file, error

  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_WRONLY + MPI_MODE_CREATE, MPI_INFO_NULL, &
                     file, error)
  call report('mpi', error)
  if (error == 0) call MPI_File_close(file, error)
end subroutine

program open_fortran
  use mpi_f08
  implicit none
  type(MPI_File) :: file
  integer :: error

  call MPI_Init()
  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_WRONLY + MPI_MODE_CREATE, MPI_INFO_NULL, &
                     file, error)
  call report('mpi_f08', error)
  if (error == 0) call MPI_File_close(file)
  call open_by_header
  call open_by_module
  call MPI_Finalize()
end program
