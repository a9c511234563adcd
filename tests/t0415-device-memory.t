#!/bin/bash
test_description='a buffer on a GPU that would pass between sites fails the job, and says so'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

ulimit -c 0

# refused GRIDRUN-ARGUMENT...
refused() {
    test_expect_code 125 gridrun --timeout 60 --local=2 -n 2 "$@" 2>err &&
        test_grep "is on a GPU.*copy it to host memory" err
}

test_expect_success 'the programs build' '
    build_program device && { ! test_have_prereq MPICH5 || build_for_mpich5 device; }
'

for version in "" 5; do
    need=${version:+MPICH5} name="MPICH ${version:-4}"

    # MPICH 5 receives finely strided data in host memory, and unpacks it by itself.
    calls=(send receive send-strided)
    [ "$version" ] || calls+=(receive-strided)

    test_expect_success "$need" "$name: point to point, short and long" '
        for call in "${calls[@]}"; do
            refused ./device$version $call 16 && refused ./device$version $call 1048576 || return 1
        done
    '

    test_expect_success "$need" "$name: collectives" '
        refused ./device$version bcast 16 && refused ./device$version allreduce 16 &&
        refused ./device$version gather 16 && refused --collectives native ./device$version bcast 16
    '

    test_expect_success "$need" "$name: one-sided calls" '
        for call in put get accumulate fetch window; do
            refused ./device$version $call 16 || return 1
        done
    '

    test_expect_success "$need" "$name: such an address without data, or a handler of faults, is no matter" '
        gridrun --timeout 60 --local=2 -n 2 ./device$version healthy 16
    '
done

test_expect_success 'an overrun or a wild address is still a crash' '
    for call in overrun unmapped; do
        test_expect_code 139 gridrun --timeout 60 --local=2 -n 2 ./device $call 16 2>err &&
        ! grep GPU err || return 1
    done
'

test_done
