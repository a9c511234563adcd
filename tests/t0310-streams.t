#!/bin/bash
test_description='stdin, stdout and stderr of a job at two sites'
. "$(dirname "$0")/lib/harness.sh"

test_expect_success 'stdout and stderr stay apart' '
    gridrun --local=2 -n 2 sh -c "echo out \$PMI_RANK; echo err \$PMI_RANK >&2" >out 2>err &&
    test_lines out "out "{0,1} && test_lines err "err "{0,1}
'

test_expect_success '-l labels each line, also one that is written in pieces' '
    gridrun --local=2 -l -n 2 sh -c "printf a; sleep 0.1; printf \"b\nc\n\"; echo d >&2" >out 2>err &&
    test_lines out "["{0,1}"] "{ab,c} && test_lines err "["{0,1}"] d"
'

test_expect_success 'the lines of busy ranks come whole and in order' '
    gridrun --local=2 -l -n 3 seq 100000 >out &&
    seq 100000 >expected &&
    for rank in 0 1 2; do
        sed -n "s/^\[$rank\] //p" out | cmp expected - || return
    done
'

test_expect_success 'output arrives while the job runs' '
    background gridrun --local=2 -n 2 sh -c "echo early; until test -e go; do sleep 0.02; done" >live &&
    wait_until has_lines 2 live &&
    touch go && test_exits $! 0
'

test_expect_success 'rank 0 reads stdin, and the others find it empty' '
    echo hello | gridrun --local=2 -l -n 2 wc -c >out &&
    test_lines out "[0] 6" "[1] 0"
'

test_expect_success '--stdin picks another rank, or none' '
    echo hello | gridrun --local=2 --stdin 1 -l -n 2 wc -c >out &&
    test_lines out "[0] 0" "[1] 6" &&
    echo hello | gridrun --local=2 --stdin none -n 2 wc -c >out &&
    test_lines out 0 0
'

test_expect_success '10 MB of any bytes go in and come back unchanged' '
    head -c 10000000 /dev/urandom >data &&
    gridrun --local=2 -n 2 cat <data >out &&
    cmp data out
'

test_expect_success 'a job ends though its stdin does not' '
    yes | timeout 20 gridrun --local=2 -n 2 true
'

test_expect_success 'a job ends when the reader of its output does' '
    { timeout 20 gridrun --local=2 -n 2 yes; echo $? >status; } | head -n 1 >out &&
    test_lines out y && ! grep -xE "0|124" status &&
    no_process_left
'

test_expect_success '--output and --error write to files' '
    gridrun --local=2 --output o --error e -n 2 sh -c "echo out; echo err >&2" >out 2>&1 &&
    test_must_be_empty out && test_lines o out out && test_lines e err err
'

test_expect_success 'output that cannot be written, and that no site keeps, is an error' '
    test_expect_code 125 gridrun --local -n 1 echo lost >/dev/full 2>err &&
    test_grep "No space left" err
'

test_done
