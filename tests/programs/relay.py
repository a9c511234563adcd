"""See relay.c."""
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
got, total = array("i", [0]), array("i", [0])
request = world.Irecv(got, MPI.ANY_SOURCE, 0)
world.Send(array("i", [world.rank]), (world.rank + 1) % world.size, 0)
while not request.Test():
    pass
world.Allreduce(got, total, MPI.SUM)
print(f"{world.rank} Python got {got[0]} sum {total[0]}")
