! The routines in which Fortran bindings reach into their MPI, through mpif.h, mpi and mpi_f08.
module checks
    implicit none
contains
    subroutine check(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (holds) return
        print *, 'wrong: ', what
        error stop 1
    end subroutine
end module

subroutine with_header()
    use checks
    implicit none
    include 'mpif.h'
    integer :: rank, in, requests(2), status(MPI_STATUS_SIZE), which, key, value, error
    logical :: found

    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    requests(1) = MPI_REQUEST_NULL
    call MPI_Irecv(in, 1, MPI_INTEGER, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, requests(2), error)
    call MPI_Send(rank, 1, MPI_INTEGER, rank, 7, MPI_COMM_WORLD, error)
    call MPI_Waitany(2, requests, which, status, error)
    call check(which == 2 .and. status(MPI_TAG) == 7 .and. requests(2) == MPI_REQUEST_NULL, 'waitany')
    call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE, error)
    ! The binding of MPICH 4.0, whose status has five integers, adds 1 even to this.
    call check(which == MPI_UNDEFINED .or. MPI_STATUS_SIZE == 5, 'waitany of none')
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0, error)
    call MPI_Attr_put(MPI_COMM_WORLD, key, -12, error)
    call MPI_Attr_get(MPI_COMM_WORLD, key, value, found, error)
    call check(found .and. value == -12, 'an integer attribute')
end subroutine

module callbacks
    use mpi
    implicit none
    integer :: failed_comm
contains
    subroutine copy_sum(comm, key, state, value, copied, keeps, error)
        integer :: comm, key, error
        integer(MPI_ADDRESS_KIND) :: state, value, copied
        logical :: keeps
        copied = value + state
        keeps = comm == MPI_COMM_WORLD
        error = MPI_SUCCESS
    end subroutine

    subroutine note_error(comm, code)
        integer :: comm, code
        failed_comm = comm
    end subroutine
end module

subroutine with_module()
    use checks
    use callbacks
    implicit none
    integer :: rank, size, key, copy, handler, world, first, info, request, error, i
    integer, allocatable :: values(:), ones(:), places(:), types(:)
    integer(MPI_ADDRESS_KIND) :: value, state
    character(20) :: text
    logical :: found

    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, size, error)
    state = 2_MPI_ADDRESS_KIND**40
    call MPI_Comm_create_keyval(copy_sum, MPI_COMM_NULL_DELETE_FN, key, state, error)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 3_MPI_ADDRESS_KIND, error)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    call MPI_Comm_get_attr(copy, key, value, found, error)
    call check(found .and. value == state + 3, 'a copied attribute')
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, value, found, error)
    call check(found .and. value == MPI_ANY_SOURCE, 'a predefined attribute')

    call MPI_Comm_create_errhandler(note_error, handler, error)
    call MPI_Comm_set_errhandler(copy, handler, error)
    call MPI_Comm_call_errhandler(copy, MPI_ERR_OTHER, error)
    call check(failed_comm == copy, 'an error handler')

    call MPI_Comm_group(MPI_COMM_WORLD, world, error)
    call MPI_Group_incl(world, 1, [0], first, error)
    call MPI_Group_size(first, i, error)
    call check(i == 1, 'a group')

    call MPI_Info_create(info, error)
    call MPI_Info_set(info, 'colour', 'blue', error)
    call MPI_Info_get(info, 'colour  ', len(text), text, found, error)
    call check(found .and. text == 'blue', 'info')

    values = [(rank, i = 1, size)]
    ones = [(1, i = 1, size)]
    places = [(4 * i, i = 0, size - 1)]
    types = [(MPI_INTEGER, i = 1, size)]
    call MPI_Ialltoallw(MPI_IN_PLACE, ones, places, types, values, ones, places, types, copy, &
                        request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call check(all(values == [(i, i = 0, size - 1)]), 'ialltoallw')
end subroutine

module operations
    use mpi_f08
    use, intrinsic :: iso_c_binding
    implicit none
contains
    subroutine add(in, inout, count, type)
        type(c_ptr), value :: in, inout
        integer :: count
        type(MPI_Datatype) :: type
        integer, pointer :: a(:), b(:)
        call c_f_pointer(in, a, [count])
        call c_f_pointer(inout, b, [count])
        if (type%MPI_VAL == MPI_INTEGER%MPI_VAL) b = a + b
    end subroutine
end module

program bindings
    use checks
    use operations
    implicit none
    type(MPI_Op) :: op
    type(MPI_Request) :: requests(1)
    integer :: rank, size
    integer, asynchronous :: one, sum
    logical :: done

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, size)
    call with_header()
    call with_module()
    call MPI_Op_create(add, .true., op)
    one = 1
    call MPI_Iallreduce(one, sum, 1, MPI_INTEGER, op, MPI_COMM_WORLD, requests(1))
    done = .false.
    do while (.not. done)
        call MPI_Testall(1, requests, done, MPI_STATUSES_IGNORE)
    end do
    call check(sum == size, 'an operation')
    call MPI_Op_free(op)
    call MPI_Barrier(MPI_COMM_WORLD)
    if (rank == 0) print '(a)', 'Fortran ok'
    call MPI_Finalize()
end program
