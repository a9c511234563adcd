#!/bin/bash
test_description='collectives across sites keep out of the way of the program'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

quick_cases=(hidden_from_wildcards barrier_waits threads_keep_apart attribute_callbacks
    invalid_arguments unequal_lengths roomy_receive from_bottom pairs_with_padding)

# The bytes that crossed between sites in the job of ./report, in whole MiB.
mib_between_sites() {
    jq '[.pairs[] | select(.route == "tcp").bytes] | add / 1048576 | floor' report
}

test_expect_success 'the programs build' '
    for name in collectives with-round-trip relay relay_f08 sum_mpif; do
        build_program $name || return 1
    done
'

test_expect_success 'the cases run' '
    run_cases --local=3 -n 5 ./collectives "${quick_cases[@]}"
'

for name in "${quick_cases[@]}"; do
    test_expect_success "${name//_/ }" "passed $name"
done

test_expect_success MPICH5 'they hold for MPICH 5 too' '
    build_for_mpich5 collectives &&
    run_cases --local=3 -n 5 ./collectives5 "${quick_cases[@]}" && passed "${quick_cases[@]}"
'

test_expect_success 'a communicator costs no further context id' '
    run_cases --local=2 -n 3 ./collectives no_context_ids
'

test_expect_success 'temporary memory does not grow with the buffer' '
    run_cases --local=2 -n 3 ./collectives bounded_memory
'

test_expect_success 'buffers may overlap if MPICH is told to allow it' '
    run_cases --local=2 -genv MPIR_CVAR_COLL_ALIAS_CHECK 0 -n 3 ./collectives permitted_alias
'

test_expect_success 'sums have the same bits on all ranks, whatever the round trip and the rate' '
    run_cases --local=5 -n 7 ./with-round-trip 0 ./collectives equal_sums && mv cases near &&
    run_cases --local=5 -n 7 ./with-round-trip 90000 ./collectives equal_sums &&
    test_grep ^digests cases && test_cmp near cases &&
    run_cases --local=5 -n 7 ./with-round-trip 90000,100 ./collectives equal_sums && test_cmp near cases
'

test_expect_success 'a broadcast enters each other site once, unless it is left to MPICH' '
    run_cases --local=3 -n 9 --report report ./collectives one_mib_each &&
    test "$(mib_between_sites)" = 2 &&
    run_cases --local=3 -n 9 --report report --collectives native ./collectives one_mib_each &&
    test "$(mib_between_sites)" -gt 2
'

test_expect_success 'C, mpif.h and mpi_f08 ranks share a collective' '
    gridrun --timeout 60 --local=2 -n 1 ./relay : -n 2 ./sum_mpif : -n 1 ./relay_f08 >out &&
    test "$(grep -c "sum 6$" out)" = 4
'

test_expect_success 'a profiling tool sees the calls of the program, and no others' '
    tool=$SOURCE_DIR/tests/programs/counting-tool.c &&
    mpicc.mpich -shared -fPIC -o libtool.so "$tool" &&
    mpicc.mpich -o linked "$SOURCE_DIR/tests/programs/relay.c" "$tool" &&
    mpicc.mpich -o shared "$SOURCE_DIR/tests/programs/relay.c" "$PWD/libtool.so" &&
    gridrun --timeout 60 --local=2 -n 1 ./linked : -n 1 ./shared : -n 1 ./relay >out &&
    test "$(grep -c "sum 3$" out)" = 3 &&
    test "$(grep -c "the tool saw 1 reduction and 0 other calls" out)" = 2
'

test_done
