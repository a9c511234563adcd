"""A rank for the job of relay.c that looks MPICH's functions up in its library, the first argument."""
import ctypes
import sys

WORLD, INT, SUM = 0x44000000, 0x4C000405, 0x58000003
IGNORE = ctypes.c_void_p(1)

mpi = ctypes.CDLL(sys.argv[1])
rank, size, got, total = (ctypes.c_int() for _ in range(4))
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(WORLD, ctypes.byref(rank))
mpi.MPI_Comm_size(WORLD, ctypes.byref(size))
mpi.MPI_Sendrecv(ctypes.byref(rank), 1, INT, (rank.value + 1) % size.value, 0,
                 ctypes.byref(got), 1, INT, (rank.value - 1) % size.value, 0, WORLD, IGNORE)
mpi.MPI_Allreduce(ctypes.byref(got), ctypes.byref(total), 1, INT, SUM, WORLD)
sys.stdout.write(f"{rank.value} ctypes got {got.value} sum {total.value}\n")
mpi.MPI_Finalize()
