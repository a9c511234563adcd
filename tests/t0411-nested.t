#!/bin/bash
test_description='a rank may launch another MPI job, but is itself one MPI process'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

inner=("0 C got 2 sum 3" "1 C got 0 sum 3" "2 C got 1 sum 3")
outer=("outer 0 of 2" "outer 1 of 2")

# on_sites COUNT ARGUMENT...
on_sites() {
    gridrun --timeout 30 --local="$1" -n 2 "${@:2}" >out 2>err
}

test_expect_success 'the programs build' '
    build_program relay && build_program runs-command &&
    MPI=openmpi compile_mpi "$SOURCE_DIR/tests/programs/relay.c" open-relay
'

for sites in 1 2; do
    for launcher in mpiexec.mpich "gridrun --local=$sites"; do
        test_expect_success "$sites site(s): a rank runs ${launcher% *} before, during and after MPI" '
            for time in before during after; do
                on_sites $sites ./runs-command $time "$launcher -n 3 ./relay" &&
                test_lines out "${inner[@]}" "${outer[@]}" && test_must_be_empty err || return 1
            done &&
            no_process_left
        '

        test_expect_success "$sites site(s): a script runs ${launcher% *}, and uses no MPI itself" '
            on_sites $sites sh -c "$launcher -n 3 ./relay" &&
            test_lines out "${inner[@]}" "${inner[@]}"
        '
    done

    test_expect_success "$sites site(s): a second MPI program in a rank is told why it cannot start" '
        test_expect_code 125 on_sites $sites sh -c "./relay; ./relay" &&
        test_grep "a rank can start MPI only once.*mpiexec" err &&
        test_expect_code 125 on_sites $sites ./runs-command during ./relay &&
        test_grep "a rank can start MPI only once" err
    '
done

test_expect_success 'the launcher may be run with the inherited descriptors closed, as Python does' '
    on_sites 2 ./runs-command during \
        "bash -c \"exec 20>&- 21>&- 22>&- 23>&- 24>&- mpiexec.mpich -n 3 ./relay\"" &&
    test_lines out "${inner[@]}" "${outer[@]}"
'

test_expect_success 'the launcher may give its ranks a port instead of a descriptor' '
    on_sites 2 ./runs-command during "mpiexec.mpich -pmi-port -n 3 ./relay" &&
    test_lines out "${inner[@]}" "${outer[@]}"
'

test_expect_success 'the other job may use Open MPI' '
    on_sites 2 ./runs-command during "mpiexec.openmpi --allow-run-as-root --oversubscribe \
        --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo -n 3 ./open-relay" &&
    test_lines out "${inner[@]}" "${outer[@]}"
'

test_expect_success MPICH5 'MPICH 5 runs its own mpiexec too' '
    build_for_mpich5 relay && build_for_mpich5 runs-command &&
    on_sites 2 ./runs-command5 during "$MPICH5/bin/mpiexec -n 3 ./relay5" &&
    test_lines out "${inner[@]}" "${outer[@]}"
'

test_expect_success MPICH5 'programs of MPICH 5 may follow each other, within one site only' '
    on_sites 1 sh -c "./relay5 && ./relay5" && test "$(wc -l <out)" = 4 &&
    test_expect_code 125 on_sites 2 sh -c "./relay5; ./relay5" &&
    test_grep "a rank can start MPI only once" err
'

test_done
