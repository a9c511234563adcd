#!/bin/bash
test_description='a job that ends badly leaves none of the shared memory of its MPI'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"
skip_all_unless_root
test_have_prereq MPICH5 || skip_all_tests "there is no MPICH 5 in $MPICH5"

# A node of the lab has shared memory of its own, so all that is there is of these jobs.
list_shared_memory() {
    on s0n0 ls /dev/shm && on s0n0 ipcs -m | awk '/^0x/ { print $1 }'
}

only_kept_is_left() {
    no_process_left && list_shared_memory >left && test_lines left kept 0x6b657074
}

# start_waiting FILE [OPTION...]: sets $job once every rank is inside MPI.
start_waiting() {
    background exec_on user "$LAB_ACCOUNT" gridrun -hosts s0 -n 2 "${@:2}" "$program" wait >"$1"
    job=$!
    wait_until has_lines 2 "$1"
}

test_expect_success 'a site starts' '
    lab_start 1 1 0 nat && lab_start_site s0 self ssh 4 &&
    build_for_mpich5 leftovers && build_program leftovers && program=./leftovers5
'

test_expect_success 'MPI_Abort does not return, and leaves nothing' '
    for name in leftovers5 leftovers; do
        test_expect_code 7 submit gridrun -hosts s0 -n 2 ./$name abort >out &&
        test_must_be_empty out && only_kept_is_left || return 1
    done
'

test_expect_success 'a crash leaves nothing, even where UCX names its memory' '
    test_expect_code 137 submit gridrun -hosts s0 -n 2 -genv UCX_POSIX_USE_PROC_LINK n \
        -genv MPIR_CVAR_CH4_NUM_VCIS 2 $program crash &&
    only_kept_is_left
'

test_expect_success 'a cancelled job takes its own memory, and not that of another' '
    start_waiting first && first=$job && list_shared_memory >before && test_grep ^mpich_shm before &&
    start_waiting second && kill -TERM $job && test_exits $job 143 &&
    wait_until eval "list_shared_memory | cmp -s before -" &&
    kill -TERM $first && test_exits $first 143 && only_kept_is_left
'

test_expect_success 'a job whose helper is killed leaves no file' '
    start_waiting third && kill -KILL "$(awk "{ print \$2; exit }" third)" &&
    test_exits $job 125 && no_process_left && on s0n0 ls /dev/shm >left && test_lines left kept
'

test_done
