#!/bin/bash
test_description='sub-jobs that are loose, early, independent, alternatives or different programs'
. "$(dirname "$0")/lib/harness.sh"

# part SITE COUNT NAME [RSL]: the program appnum, which prints NAME.
part() {
    subjob "$(contact "$1")" "$2" "$TRASH/appnum" "(arguments=$3) ${4:-}"
}

loose='(subjobStartType=loose-barrier)'

test_expect_success 'set up two sites, and one that is down' '
    make_identity && start_site north && start_site south && start_site down && stop_site down &&
    build_program appnum
'

test_expect_success 'segments have their own programs, arguments, variables and MPI_APPNUM' '
    machine_file 2 north south >machines &&
    gridrun -n 1 ./appnum a : -n 3 -env NAME b sh -c "exec $PWD/appnum \$NAME" >out &&
    test_lines out "a: rank 0 of 4, app 0" "b: rank "{1,2,3}" of 4, app 1"
'

test_expect_success 'a loose sub-job that can start is part of the world' '
    gridrun "+$(part north 1 a) $(part south 1 b "$loose")" >out &&
    test_lines out "a: rank 0 of 2, app 0" "b: rank 1 of 2, app 1"
'

test_expect_success 'the world is formed without a loose sub-job whose site is down' '
    gridrun "+$(part down 2 a "$loose") $(part north 1 b) $(part south 1 c)" >out 2>err &&
    test_lines out "b: rank 0 of 2, app 1" "c: rank 1 of 2, app 2" &&
    test_grep "going on without sub-job 0" err
'

test_expect_success '...or whose program or input is missing, at a site that has other work' '
    gridrun "+$(subjob "$(contact north)" 1 /absent "$loose") $(part north 1 a)
        $(part south 1 b "$loose (file_stage_in=(/absent x)) (file_stage_out=(y \$(HERE)/y))")
        $(part south 1 c)" >out 2>err &&
    test_lines out "a: rank 0 of 2, app 1" "c: rank 1 of 2, app 3" &&
    test_grep "cannot find the program /absent.*without sub-job 0" err &&
    test_grep "cannot read /absent.*without sub-job 2" err
'

test_expect_success '...or that is late' '
    gridrun --start-timeout 6 "+$(part north 1 a) $(part south 1 b "$loose (setup=\"sleep 60\")")" \
        >out 2>err &&
    test_lines out "a: rank 0 of 1, app 0" && test_grep "not ready within.*without sub-job 1" err &&
    no_process_left
'

test_expect_success 'a job of which no sub-job can start fails' '
    test_expect_code 125 gridrun "+$(part down 1 a "$loose")" 2>err && test_grep "none of" err
'

test_expect_success 'a no-barrier sub-job runs while another is still getting ready' '
    gridrun "+$(subjob "$(contact north)" 1 /bin/sh "(subjobStartType=no-barrier)
            (arguments=-c \"touch $PWD/early; exec $PWD/appnum a\")")
        $(part south 1 b "(setup=\"until test -e $PWD/early; do sleep 0.02; done\")")" >out &&
    test_lines out "a: rank 0 of 2, app 0" "b: rank 1 of 2, app 1"
'

test_expect_success 'the others do not wait for a no-barrier sub-job, whose inputs still arrive' '
    echo input >input &&
    gridrun "+$(subjob "$(contact north)" 1 /bin/touch "(arguments=$PWD/first)")
        $(subjob "$(contact south)" 1 /bin/cat "(subjobStartType=no-barrier) (stdin=\$(HERE)/input)
            (setup=\"until test -e $PWD/first; do sleep 0.02; done\")")" >out &&
    test_lines out input
'

test_expect_success 'an independent sub-job has a world of its own' '
    gridrun "+$(part north 2 a "(subjobCommsType=independent)") $(part north 1 b) $(part south 1 c)" >out &&
    test_lines out "a: rank "{0,1}" of 2, app 0" "b: rank 0 of 2, app 1" "c: rank 1 of 2, app 2"
'

test_expect_success 'alternatives are tried in order until a site accepts' '
    gridrun "+$(part north 1 a) (| $(part down 1 b) $(subjob "$(contact south)" 1 /absent)
        $(part south 2 c) $(part north 1 d))" >out 2>err &&
    test_lines out "a: rank 0 of 3, app 0" "c: rank "{1,2}" of 3, app 1" &&
    test "$(grep -c "trying the next alternative" err)" = 2
'

test_expect_success 'alternatives of a loose sub-job are tried before it is left out' '
    gridrun "+$(part north 1 a) (| $(part down 1 b "$loose") $(part south 1 c "$loose"))" >out &&
    test_lines out "a: rank 0 of 2, app 0" "c: rank 1 of 2, app 1"
'

test_expect_success 'a failure after the start is never run again elsewhere' '
    test_expect_code 1 gridrun "| $(subjob "$(contact north)" 1 /bin/false) $(part south 1 b)" >out &&
    test_must_be_empty out
'

(($(nproc) < 2)) || test_set_prereq TWO_CPUS
test_expect_success TWO_CPUS '-bind-to gives each rank a processor of its own; by default they are free' '
    gridrun --local -n 2 -bind-to hwthread grep Cpus_allowed_list /proc/self/status >out &&
    test "$(grep -E ":\s[0-9]+$" out | sort -u | wc -l)" = 2 &&
    gridrun --local -n 1 nproc >out && test_lines out "$(nproc)"
'

test_expect_success '--setup runs once a node, and ranks get its variables but not its output' '
    gridrun -n 4 --setup "echo once >>$PWD/setups; echo noise; export SET=\"a
b\"" sh -c "echo \$SET" >out &&
    test_lines setups once once && test_lines out "a b" "a b" "a b" "a b"
'

test_expect_success 'a --setup that fails stops the job with its last words' '
    test_expect_code 125 gridrun -n 4 --setup "echo no such module >&2; false" touch "$PWD/ran" 2>err &&
    test_grep "no such module" err && ! test -e ran
'

test_expect_success 'a site that has held its nodes for max_idle fails the job, and says what to do' '
    stop_site north && site_set north jobmanager max_idle 1s && start_site north &&
    test_expect_code 125 gridrun "+$(part north 1 a) $(part south 1 b "(setup=\"sleep 600\")")" \
        >out 2>err &&
    test_grep "site north: it holds nodes at the barrier.*; .*raise max_idle" err &&
    test_must_be_empty out && no_process_left
'

test_done
