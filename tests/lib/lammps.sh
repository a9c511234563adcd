# shellcheck shell=bash
# examples/lammps/melt and examples/lammps/in.melt, with a rank at each of the lab's sites s0 and s1.

# melt_unbroken STEPS: under Open MPI's own mpirun, into ./unbroken.
melt_unbroken() {
    cp "$SOURCE_DIR"/examples/lammps/{melt,in.melt} . && submit mkdir unbroken && cp melt in.melt unbroken &&
        submit env -C unbroken mpirun.openmpi --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 \
            -n 2 ./melt "$1" >unbroken/log
}

# melt_start STEPS OPTION...: in the background, as $!.
melt_start() {
    background exec_on user "$LAB_ACCOUNT" gridrun --report report.json -hosts s0:1,s1:1 -n 2 --in in.melt \
        --out final.dump --checkpoint state "${@:2}" ./melt "$1" >out 2>err
}

# Attempts that were too short to get going are not counted.
melt_is_in_attempt() {
    awk -v wanted="$1" '/^LAMMPS \(/ { is_new = 1 } /^step / && is_new { is_new = 0; count++ }
        END { exit count <= wanted }' out
}

# melt_await_attempt N: until LAMMPS has made steps in it.
melt_await_attempt() {
    WAIT_LIMIT=200 wait_until melt_is_in_attempt "$1"
}

# melt_lose_node SITE: kill all that runs on the job's node there, as a power cut would. Slurm would
# take minutes to notice, so it is told.
melt_lose_node() {
    local node pids
    node=$(slurm "$1" squeue -h -t running -o %N) && pids=$(ip netns pids "lab-$LAB_NAME-$node") || return
    kill_all <<<"$pids"
    slurm "$1" scontrol update nodename="$node" state=down reason=lost
}
