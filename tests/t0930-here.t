#!/bin/bash
test_description='the site "here": inside a batch job, and on plain nodes as with mpiexec'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# in_batch_job SBATCH-OPTIONS SCRIPT: as $id, with its output in ./out.
in_batch_job() {
    : >"$home/out" && chown "$LAB_UID" "$home/out" && ln -sf "$home/out" out &&
        id=$(on_head env SLURM_CONF="$(slurm_conf s0)" sh -c "sbatch --parsable -o out $1 --wrap \"\$0\"" "$2")
}

has_left_the_queue() {
    [ -z "$(slurm s0 squeue -h)" ]
}

# run_batch_job SBATCH-OPTIONS SCRIPT: wait for it too. It must succeed.
run_batch_job() {
    in_batch_job "$@" && wait_until has_left_the_queue && slurm s0 scontrol show job "$id" >shown &&
        { grep -q JobState=COMPLETED shown || ! cat out; }
}

# on_head COMMAND...: as the user, in the home.
on_head() {
    as_user s0 env -C "/home/$LAB_ACCOUNT" "$@"
}

# placement LAUNCHER OPTION...: print each rank's node, in order.
placement() {
    on_head "$@" ./where </dev/null | sort -n | cut -d ' ' -f 2 | xargs
}

# places_as LAUNCHER OPTION...
places_as() {
    placement "$@" >expected && test_grep s0n1 expected &&
        placement "$mpiexec" "${@:2}" >actual && test_cmp expected actual
}

test_expect_success 'a cluster starts' '
    lab_start 2 2 0 open && slurm_start s0 && home=$WORK/homes/s0/$LAB_ACCOUNT &&
    mpiexec=$LAB_PUBLIC/gridrun/libexec/gridrun/mpiexec &&
    build_program hello && cp hello "$home" && MPI=openmpi build_program hello && cp hello "$home/hello-openmpi" &&
    printf "#!/bin/sh\necho \${PMI_RANK:-\$OMPI_COMM_WORLD_RANK} \$(hostname)\n" >"$home/where" && chmod 755 "$home/where" &&
    on s1 sh -c "cat >>/run/authorized_keys" <"$home/.ssh/id_ed25519.pub"
'

test_expect_success 'in a Slurm job, every slot gets a rank, through srun' '
    run_batch_job "-N 2 --ntasks-per-node=2 -c 2" "export MINE=mine; gridrun ./hello &&
        gridrun sh -c \"echo \\\$PMI_RANK \\\$(hostname) \\\$PWD \\\$MINE \\\$SLURM_STEP_ID \\\$SLURM_CPUS_PER_TASK\"" &&
    test_grep "rank 3 of 4 at local0, sum 6" out && grep -v ^rank out >ranks &&
    test_lines ranks {0,1}" s0n0 /home/$LAB_ACCOUNT mine 1 2" {2,3}" s0n1 /home/$LAB_ACCOUNT mine 1 2"
'

test_expect_success 'a host file of its nodes places the ranks, in any order' '
    printf "s0n1\r\ns0n0\ns0n1\n" >"$home/nodes" &&
    run_batch_job "-N 2 -n 4" "gridrun -machinefile nodes ./where && gridrun -hosts s0n1 -n 2 ./hello-openmpi" &&
    test_lines out "0 s0n1" "1 s0n0" "2 s0n1" "rank "{0,1}" of 2 at local0, sum 1"
'

test_expect_success 'the ranks have all the GPUs of the job' '
    run_batch_job "-N 2 --ntasks-per-node=2 --gpus-per-task=1" \
        "gridrun --gpus-per-rank 1 sh -c \"echo \\\$(hostname) \\\$CUDA_VISIBLE_DEVICES\"" &&
    test_lines out s0n{0,1}" "{0,1}
'

test_expect_success 'it works from the shell of salloc, and inside a step' '
    on_head env SLURM_CONF="$(slurm_conf s0)" salloc -N 2 -n 2 gridrun ./where >ranks </dev/null &&
    test_lines ranks "0 s0n0" "1 s0n1" &&
    run_batch_job "-N 2 -n 2" "srun sh -c \"[ \\\$SLURM_PROCID = 1 ] || gridrun ./where\"" &&
    test_lines out "0 s0n0" "1 s0n1"
'

test_expect_success 'the allocation joins another site, and files go both ways' '
    echo given >"$home/input" &&
    run_batch_job "-N 2 -n 2" "gridrun ./hello : -hosts ssh://s1 -n 1 ./hello &&
        gridrun -hosts here,ssh://s1:22/fork:1 --in input --out \"made-*\" sh -c \"cp input made-\\\$PMI_RANK\"" &&
    test_grep "rank 1 of 3 at s0n0, sum 3" out && test_grep "rank 2 of 3 at s1, sum 3" out &&
    cat "$home"/input "$home"/made-{0,1,2} >made && test_lines made given given given given && no_process_left
'

test_expect_success 'the tools follow a detached job on plain nodes and another site' '
    mkdir "$home/work" && echo given >"$home/work/input" && chown -R "$LAB_UID" "$home/work" &&
    in_work() { on_head env -C work "$@" </dev/null; } &&
    in_work gridrun --nodes -hosts s0n0,s0n1,ssh://s1 --detach --name synced --sync sh -c "hostname; cp input made-\$PMI_RANK" &&
    in_work gridattach synced >ranks && test_lines ranks s0n0 s0n1 s1 &&
    cat "$home"/work/made-{0,1,2} >made && test_lines made given given given &&
    in_work gridstat synced >table && test_grep " s0 +2 +done" table && test_grep " s1 +1 +done" table &&
    in_work gridrun -hosts here,ssh://s1 --name left sh -c "hostname >left-\$PMI_RANK" &&
    in_work gridfetch left && cat "$home"/work/left-{0,1} >made && test_lines made s0 s1
'

test_expect_success 'gridcheck tests them' '
    on_head gridcheck --nodes -hosts s0n0,s0n1,ssh://s1 --tester none >checked </dev/null && test_grep s1 checked
'

test_expect_success 'a port that does not answer may have been meant as a count' '
    test_expect_code 125 on_head gridrun -hosts ssh://s1:4 true 2>err </dev/null && test_grep "write ssh://s1/fork:4" err
'

test_expect_success 'nothing outlives the batch job' '
    in_batch_job "-N 2 -n 2" "gridrun -hosts here,ssh://s1 sh -c \"echo up; exec sleep 99\"" &&
    wait_until has_lines 3 out && slurm s0 scancel "$id" && wait_until has_left_the_queue && no_process_left
'

test_expect_success 'plain nodes make one site, with the variables and folder of the caller' '
    on_head MINE=mine "$mpiexec" -hosts s0,s0n0,s0n1 sh -c "./hello && echo \$(hostname) \$MINE" >ranks </dev/null &&
    test_lines ranks "rank "{0,1,2}" of 3 at local0, sum 3" s0{,n0,n1}" mine" && no_process_left
'

test_expect_success 'a node that cannot be reached is named' '
    test_expect_code 125 on_head gridrun --nodes -hosts s0n0,nowhere true 2>err </dev/null &&
    test_grep "node nowhere.*resolve" err && no_process_left
'

test_expect_success 'ranks are placed as Hydra places them' '
    printf "s0n0\ns0n0\ns0n1\ns0n1\n" >"$home/repeated" && printf "s0n0:2\ns0n1:2\n" >"$home/counted" &&
    places_as mpiexec.mpich -hosts s0n0,s0n1 -n 5 &&
    places_as mpiexec.mpich -f counted -n 7 &&
    places_as mpiexec.mpich -f counted -ppn 1 -n 3 &&
    places_as mpiexec.mpich -f repeated -ppn 3 &&
    places_as mpiexec.mpich -f repeated -n 1 ./where : -n 2
'

test_expect_success 'and as Open MPI does' '
    printf "s0n0 slots=2 max_slots=8\ns0n1 slots = 3\n" >"$home/slots" &&
    places_as mpirun.openmpi --bind-to none --hostfile slots &&
    places_as mpirun.openmpi --bind-to none --hostfile slots --map-by node &&
    places_as mpirun.openmpi --bind-to none --hostfile slots -N 2 &&
    places_as mpirun.openmpi --bind-to none --hostfile slots --oversubscribe -np 9
'

test_done
