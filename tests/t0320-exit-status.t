#!/bin/bash
test_description='how a job ends decides the exit status and the report'
. "$(dirname "$0")/lib/harness.sh"

# ends_with STATUS REASON GRIDRUN-ARGUMENT...: three ranks, of which rank 2 is at the second site.
ends_with() {
    rm -f report.json &&
        test_expect_code "$1" timeout -s KILL 30 \
            gridrun --local=2 --report report.json -n 3 "${@:3}" >out 2>err &&
        test_json report.json "[.state, .exit_code, .reason] == [\"failed\", $1, \"$2\"]
            and (.error | length) > 0" &&
        no_process_left
}

test_expect_success 'MPI_Abort gives its code, and names the rank' '
    build_program one-rank-ends &&
    ends_with 42 abort ./one-rank-ends 2 abort 42 &&
    test_grep "^gridrun: .*rank 2" err
'

test_expect_success 'an abort code is taken modulo 256, and 0 becomes 1' '
    ends_with 44 abort ./one-rank-ends 0 abort 300 &&
    ends_with 255 abort ./one-rank-ends 0 abort -1 &&
    ends_with 1 abort ./one-rank-ends 1 abort 256
'

test_expect_success 'a signal gives 128 more than its number' '
    ends_with 137 signal ./one-rank-ends 2 signal 9 &&
    test_grep "^gridrun: .*rank 2" err
'

test_expect_success 'a signal ends a job that does not use MPI too' '
    ends_with 138 signal sh -c "test \$PMI_RANK != 2 || kill -USR1 \$\$; sleep 99"
'

test_expect_success 'a rank that exits without finalizing fails the job' '
    ends_with 7 exit ./one-rank-ends 2 quit 7 &&
    ends_with 1 exit ./one-rank-ends 2 quit 0 &&
    test_grep "^gridrun: .*rank 2.*[Ff]inaliz" err
'

test_expect_success 'so does one that exits before MPI_Init, while others use MPI' '
    ends_with 1 exit ./one-rank-ends 2 early 0 &&
    ends_with 5 exit ./one-rank-ends 0 early 5
'

test_expect_success 'after a rank finalizes and fails, the others run to their end' '
    ends_with 3 exit ./one-rank-ends 2 finish 3 &&
    test_lines out finished finished &&
    test_json report.json "[.ranks[].exit_code] == [0, 0, 3]"
'

test_expect_success 'without MPI too, and the first failure gives the status' '
    ends_with 9 exit sh -c "test \$PMI_RANK != 2 || { touch failing; exit 9; }
        until test -e failing; do sleep 0.02; done; sleep 2; echo finished; exit 4" &&
    test_lines out finished finished
'

test_expect_success 'what a rank wrote before it died is not lost' '
    ends_with 137 signal sh -c "test \$PMI_RANK != 2 || { seq 50000; kill -9 \$\$; }; sleep 99" &&
    seq 50000 | cmp - out
'

test_expect_success 'the time limit gives 124' '
    ends_with 124 timeout --timeout 1 sleep 99
'

test_expect_success 'a program that is not found gives 127' '
    test_expect_code 127 gridrun --local=2 -n 2 no-such-program 2>err &&
    test_grep "^gridrun: .*no-such-program" err &&
    test_expect_code 127 gridrun --local=2 -n 2 ./no-such-program 2>err &&
    test_grep "^gridrun: .*no-such-program" err
'

test_expect_success 'one that cannot be executed gives 126' '
    echo text >plain &&
    test_expect_code 126 gridrun --local=2 -n 2 "$PWD/plain" 2>err &&
    test_grep "^gridrun: .*plain" err
'

test_expect_success 'bad usage gives 125, and a report' '
    test_expect_code 125 gridrun -n many true &&
    echo "&(count=" >bad.rsl &&
    test_expect_code 125 gridrun --report usage.json bad.rsl &&
    test_json usage.json "[.state, .exit_code, .reason] == [\"failed\", 125, \"usage\"]"
'

test_expect_success 'a report that cannot be written is refused before the job runs' '
    mkfifo pipe && ln -s /proc/self/fd/1 stream && mkdir folder &&
    for name in pipe stream folder nowhere/report.json; do
        test_expect_code 125 gridrun --report $name -n 1 touch ran >out 2>err &&
            test_grep "^gridrun: --report: cannot write .*; name" err || return 1
    done &&
    test -p pipe && test -L stream && test ! -e ran
'

test_expect_success 'a daemon that a rank started ends with the job' '
    timeout 30 gridrun --local=2 -n 2 sh -c "setsid sleep 99 &" 2>err &&
    test_grep "left running were killed; .*wait for them" err &&
    no_process_left
'

test_done
