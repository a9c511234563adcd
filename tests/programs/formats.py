"""formats.py STEP...: as formats.c, with py.h5, py.nc and py.cdf. netCDF4 uses PnetCDF for the last."""

import sys

import h5py
import netCDF4
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
made = numpy.arange(300 * 50 * size, dtype="i4").reshape(300, -1)
updated = numpy.concatenate([-made[:size], made[size:]])
columns = numpy.s_[:, rank * 50:(rank + 1) * 50]


def use_hdf5(step):
    mode = {"create": "w", "update": "r+", "check": "r"}[step]
    with h5py.File("py.h5", mode, driver="mpio", comm=world) as file:
        if step == "create":
            # HDF5 fills this one before the ranks write it, with only a barrier between.
            table = file.create_dataset("table", made.shape, "i4", chunks=(64, 64), fillvalue=7)
            table[columns] = made[columns]
            packed = file.create_dataset("packed", made.shape, "i4", compression="gzip")
            with packed.collective:
                packed[columns] = made[columns]
        elif step == "update":
            file["table"][rank] = updated[rank]
            file.create_group("later").attrs["ranks"] = size
        else:
            assert (file["table"][:] == updated).all() and (file["packed"][:] == made).all()


def use_netcdf(step, name, form):
    mode = {"create": "w", "update": "a", "check": "r"}[step]
    with netCDF4.Dataset(name, mode, parallel=True, comm=world, format=form) as file:
        if step == "create":
            file.createDimension("row", made.shape[0])
            file.createDimension("column", made.shape[1])
            file.createVariable("table", "i4", ("row", "column"))
        table = file["table"]
        table.set_collective(step != "update")
        if step == "create":
            table[columns] = made[columns]
        elif step == "update":
            table[rank] = updated[rank]
        else:
            assert (table[:] == updated).all()


for step in sys.argv[1:]:
    use_hdf5(step)
    use_netcdf(step, "py.nc", "NETCDF4")
    use_netcdf(step, "py.cdf", "NETCDF3_64BIT_DATA")
    if rank == 0:
        print(step, "ok")
