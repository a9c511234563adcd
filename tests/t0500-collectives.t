#!/bin/bash
test_description='collectives across sites give what MPICH gives'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

# trials SITES RANKS ROUND-TRIP-US[,KIB-A-SECOND] SEED TRIALS MAX-BYTES [OPERATION]
trials() {
    gridrun --timeout 100 --local="$1" -n "$2" ./with-round-trip "$3" ./collective-trials "${@:4}" \
        >out && test_grep "^$5 trials agree" out
}

test_expect_success 'the programs build' '
    build_program collective-trials && build_program with-round-trip
'

test_expect_success 'small data between distant sites' '
    trials 3 7 20000 1 300 20000
'

test_expect_success 'near sites, which use doubling, dissemination and trees' '
    trials 6 8 0 2 250 2000
'

test_expect_success 'sites that are large enough to bundle small blocks' '
    trials 2 19 20000 3 100 9000
'

test_expect_success 'data of several segments, which uses rings' '
    trials 4 5 0 4 60 700000
'

test_expect_success 'a long Allreduce, which is sliced' '
    trials 5 6 0 8 3 1300000 Allreduce
'

test_expect_success 'ranks that measure different rates still choose alike' '
    trials 4 6 20000,5000 9 20 900000 Bcast && trials 4 6 20000,5000 10 60 600000
'

test_expect_success 'a reduction that is long enough for a ring between distant sites' '
    trials 3 4 20000 5 2 8000000 Reduce
'

test_expect_success 'every pair through the gateways' '
    gridrun --timeout 100 --local=2 --route tcp -n 5 ./collective-trials 6 100 20000 >out &&
    test_grep "trials agree" out
'

test_expect_success MPICH5 'MPICH 5' '
    build_for_mpich5 collective-trials &&
    gridrun --timeout 100 --local=3 -n 5 ./collective-trials5 7 150 300000 >out &&
    test_grep "trials agree" out
'

test_done
