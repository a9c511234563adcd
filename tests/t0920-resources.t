#!/bin/bash
test_description='with no scheduler, what a job asks for is enforced or refused'
. "$(dirname "$0")/lib/harness.sh"

at_north() {
    gridrun --report report.json -hosts "$(contact north)" "$@"
}

test_expect_success 'wall time ends the job with status 124' '
    make_identity && start_site north &&
    test_expect_code 124 at_north -n 2 --walltime 0.3s sleep 99 2>err &&
    test_grep "site north: .*wall time.*--walltime" err &&
    test_json report.json ".reason == \"timeout\"" && no_process_left
'

test_expect_success 'the wall time of a sub-job that has ended does not end the others' '
    at_north -n 1 --walltime 2s true : -hosts "$(contact north)" -n 1 --walltime 1m sleep 2.3
'

test_expect_success 'processor time counts children, and not waiting' '
    limited() {
        gridrun "+ $(subjob "$(contact north)" 1 /bin/sh "(maxCpuTime=0.005) (arguments=-c \"$1\")")"
    } &&
    limited "sleep 0.7" &&
    test_expect_code 124 limited "while :; do :; done & wait" 2>err &&
    test_grep "rank 0 used up its processor time" err && no_process_left
'

test_expect_success 'a rank that uses more memory than it asked for ends the job' '
    at_north -n 1 --mem-per-rank 200M sleep 0.7 &&
    test_expect_code 137 at_north -n 1 --mem-per-rank 20M \
        sh -c "dd if=/dev/zero bs=60M count=1 | sleep 99" 2>err &&
    test_grep "rank 0 used .* of memory, and may use 20" err &&
    test_json report.json ".reason == \"memory\"" && no_process_left
'

test_expect_success 'a rank with a limit may end long before the others' '
    at_north -n 2 --mem-per-rank 200M sh -c "test \$PMI_RANK = 0 || sleep 1.7"
'

test_expect_success 'more memory than the node has is refused before anything runs' '
    test_expect_code 125 at_north -n 2 --mem-per-rank 100T touch "$PWD/ran" 2>err &&
    test_grep "ask for 200.* of memory.*--mem-per-rank" err && test ! -e ran
'

test_expect_success 'GPUs are dealt out to ranks, and too many are refused' '
    at_north -n 2 -l --gpus-per-rank 2 -genv CUDA_VISIBLE_DEVICES 1,3,5,7 \
        printenv CUDA_VISIBLE_DEVICES >out &&
    test_lines out "[0] 1,3" "[1] 5,7" &&
    test_expect_code 125 at_north -n 2 --gpus-per-rank 999 true 2>err &&
    test_grep "ask for 1998 GPUs.*--gpus-per-rank" err
'

test_expect_success 'scheduler arguments and more nodes than one are refused by name' '
    test_expect_code 125 at_north -n 1 --scheduler-arg --exclusive true 2>err &&
    test_grep "no scheduler to give \"--exclusive\" to" err &&
    test_expect_code 125 at_north -n 2 -ppn 1 true 2>err && test_grep "drop -ppn" err
'

test_expect_success 'a job that was written for clusters can still be tried on local sites' '
    gridrun --local=1 -n 2 -ppn 1 --queue long --project physics --scheduler-arg --exclusive true
'

test_done
