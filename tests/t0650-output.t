#!/bin/bash
test_description='output under load, slow readers, and progress on a terminal'
. "$(dirname "$0")/lib/harness.sh"

# Print the most memory, in KiB, that any of this script's processes has had.
peak_memory() {
    local pid
    for pid in $(list_descendants | cut -d ' ' -f 1); do
        cat "/proc/$pid/status" 2>/dev/null
    done | awk '/^VmHWM/ && $2 > most { most = $2 } END { print most }'
}

# has_stalled FILE: it exists, and has not changed for a moment.
has_stalled() {
    local before
    [ -s "$1" ] && before=$(cat "$1") && sleep 0.5 && test "$before" = "$(cat "$1")"
}

# The sanitizers hold on to freed memory.
grep -q -- -fsanitize "$BUILD_DIR/config.status" || test_set_prereq PLAIN_MEMORY

test_expect_success 'lines of 1 MB from several ranks are never mixed' '
    gridrun --local=2 -n 4 sh -c "for i in 1 2 3; do
        head -c 1000000 /dev/zero | tr \"\\0\" \$PMI_RANK; echo; done" >out &&
    tr -s 0-3 <out >squeezed && test_lines squeezed {0..3} {0..3} {0..3} &&
    test "$(wc -c <out)" = 12000012
'

test_expect_success 'what a rank wrote just before it was killed is not lost' '
    test_expect_code 137 gridrun --local -n 1 sh -c "seq 100000; printf last; kill -KILL \$\$" >out &&
    { seq 100000; printf last; } | cmp - out
'

test_expect_success '200 MB of stdin arrive once, at a rank of another site' '
    seq 25000000 | head -c 200000000 >big &&
    gridrun --local=2 --stdin 1 -n 2 sh -c "test \$PMI_RANK = 0 || cksum" <big >out &&
    test_lines out "$(cksum <big)"
'

test_expect_success 'a slow reader slows the writer' '
    mkfifo pipe && exec 8<>pipe &&
    background gridrun --local -n 1 sh -c "for i in \$(seq 200); do
        head -c 1000000 big; echo \$i >written; done" >pipe 8>&- && job=$! &&
    wait_until has_stalled written && test "$(cat written)" -lt 100 && peak_memory >peak &&
    test "$(head -c 200000000 <&8 | wc -c)" = 200000000 && exec 8>&- && test_exits $job 0
'

test_expect_success 'a rank that does not read slows the sender of stdin' '
    send() {
        for i in {1..200}; do head -c 1000000 big && echo "$i" >sent; done |
            gridrun --local -n 1 sh -c "until test -e go; do sleep 0.05; done; wc -c"
    } && background send >out && job=$! &&
    wait_until has_stalled sent && test "$(cat sent)" -lt 100 && peak_memory >>peak &&
    touch go && wait $job && test_lines out 200000000
'

test_expect_success PLAIN_MEMORY 'and meanwhile no process took 64 MiB' '
    cat peak && has_lines 2 peak && test "$(sort -n peak | tail -n 1)" -lt 65536
'

test_expect_success 'a pipe into head ends the job without a word' '
    { gridrun --local=2 -n 2 seq 1000000000 2>err; echo $? >status; } | head -n 1 >out &&
    test_lines out 1 && test_lines status 141 && test_must_be_empty err && no_process_left
'

test_expect_success 'a terminal shows each site at the barrier, and a file does not' '
    make_identity && start_site north && start_site south && machine_file 1 north south >machines &&
    echo "until test -e $PWD/open; do sleep 0.02; done" >gate &&
    job="gridrun -n 1 true : -n 1 --setup \". $PWD/gate\" true" &&
    { script -qefc "stty cols 200; $job" screen </dev/null >/dev/null & } && terminal=$! &&
    background sh -c "$job" 2>err && plain=$! &&
    wait_until grep -qs "north: ready; south: starting nodes" screen &&
    touch open && test_exits $terminal 0 && test_exits $plain 0 && test_must_be_empty err
'

test_expect_success 'a flood moves to a wide connection, and loses nothing on the way' '
    seq 2000000 >numbers && mkfifo next && exec 8<>next &&
    background gridrun -v -hosts "$(contact north)" -n 1 \
        sh -c "cat $PWD/numbers; read go; cat $PWD/numbers" <next >out 2>err && job=$! &&
    wait_until grep -q "site north: the connection was widened" err &&
    echo go >&8 && test_exits $job 0 && cat numbers numbers | cmp - out && no_process_left
'

# As one from the old connection can, when it arrives late. Here curl brings the second line.
test_expect_success 'stdin goes on after another request has taken its place' '
    background gridrun -hosts "$(contact north)" -n 1 \
        sh -c "echo \$GRIDRUN_JOB; for i in 1 2 3; do read line; echo \$line; done" <next >out &&
    job=$! && echo one >&8 && wait_until has_lines 2 out &&
    mkfifo stale && exec 9<>stale && printf "one\ntwo\n" >&9 &&
    background curl -s --noproxy "*" --cert "$X509_USER_PROXY" --capath "$X509_CERT_DIR" -T . \
        "https://$(site_address north)/v1/jobs/$(head -n 1 out).0/stdin?offset=0" <stale >/dev/null &&
    wait_until has_lines 3 out && kill_all <<<$! &&
    printf "two\nthree\n" >&8 && test_exits $job 0 &&
    tail -n 3 out >lines && test_lines lines one two three && no_process_left
'

test_expect_success 'where no wide connection can be made, the first one goes on' '
    background gridrun -v -hosts "$(contact north)" -n 1 \
        sh -c "echo up; read go; cat $PWD/numbers" <next >out 2>err && job=$! &&
    wait_until has_lines 1 out && stop_site north && echo go >&8 && test_exits $job 0 &&
    { echo up; cat numbers; } | cmp - out && ! grep widened err && no_process_left
'

test_done
