"""Runs ./hello on the nodes in $PBS_NODEFILE, in each way that Parsl has of calling mpiexec or mpirun."""

import os
import time

import parsl
from parsl.executors import MPIExecutor
from parsl.launchers import MpiExecLauncher, MpiRunLauncher, SimpleLauncher
from parsl.providers import LocalProvider


@parsl.bash_app
def hello(parsl_resource_specification, stdout):
    return "$PARSL_MPI_PREFIX sh -c './hello && hostname'"


def run_task():
    executor = MPIExecutor(
        address="127.0.0.1",
        encrypted=False,
        mpi_launcher="mpiexec",
        max_workers_per_block=1,
        provider=LocalProvider(launcher=SimpleLauncher()),
    )
    with parsl.load(parsl.Config(executors=[executor])):
        wanted = {"num_nodes": 2, "num_ranks": 4}
        hello(parsl_resource_specification=wanted, stdout="task.out").result()


def run_block(name, launcher):
    provider = LocalProvider(launcher=launcher, nodes_per_block=2)
    provider.script_dir = os.getcwd()
    block = provider.submit(f"./hello >>{name}.out && hostname >>{name}.out", 1, name)
    while not (status := provider.status([block])[0]).terminal:
        time.sleep(0.1)
    assert status.exit_code == 0, status.stderr


run_task()
run_block("mpiexec", MpiExecLauncher())
run_block("mpirun", MpiRunLauncher(overrides="--hostfile $PBS_NODEFILE"))
