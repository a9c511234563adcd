#!/bin/bash
test_description='jobs whose ranks, helpers, managers, nodes, disks and launcher fail'
test_time_limit=600
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/faults.sh"
skip_all_unless_root

RANKS=4
ALL=(-hosts 's0:2,s1:2')

# start COMMAND: in a shell on every node. Sets $job once each has printed a line.
start() {
    rm -f report.json "$LAB_PUBLIC/go"
    background exec_on user "$LAB_ACCOUNT" gridrun --report report.json "${ALL[@]}" -n 4 "${@:2}" \
        sh -c "$1" >out 2>err
    job=$!
    wait_until has_lines 4 out
}

AWAIT_GO='until test -e $GO; do sleep 0.1; done'

has_printed_everything() {
    local rank
    for rank in 0 1 2 3; do
        echo "$rank up" && seq -f "$rank %.0f" "$1"
    done | cmp - <(sort -s -n -k 1,1 out)
}

# spool_is_held_up SITE: the running job's output is past the reader's lead, and grows no more.
spool_is_held_up() {
    local output before
    output=/proc/$(lab_managers "$1")/fd
    before=$(find -L "$output" -maxdepth 1 -type f -size +4M -printf '%s\n' 2>/dev/null)
    [ -n "$before" ] && sleep 1 &&
        [ "$(find -L "$output" -maxdepth 1 -type f -size +4M -printf '%s\n')" = "$before" ]
}

# Bounded, and only ever on the small file system.
fill_spool() {
    test "$(on s1 stat -f -c %T "$WORK/s1/spool")" = tmpfs &&
        ! on s1 sh -c "head -c 3M /dev/zero >>$WORK/s1/spool/filler"
}

test_expect_success 'two sites are up' '
    lab_start 2 2 10 nat && build_program steady && build_program one-rank-ends &&
    lab_make_site s0 mapped ssh && lab_make_site s1 self ssh &&
    for site in s0 s1; do
        site_set $site environment GO $LAB_PUBLIC/go && lab_start_site $site || return
    done
'

test_expect_success 'each way for a rank to end gives its status, its place and its last words' '
    for run in $(seq 0 7); do
        end_one_rank $run || return
    done && nothing_is_left
'

test_expect_success 'ranks that ignore SIGTERM go, as do wrapped ones and children in new sessions' '
    start "trap \"\" TERM HUP; setsid sleep 999 & (setsid sh -c \"sleep 999 &\" >/dev/null 2>&1 &)
        echo up; test \$PMI_RANK != 3 || { $AWAIT_GO; kill -SEGV \$\$; }; sh -c \"sleep 999\"; :" &&
    touch $LAB_PUBLIC/go && test_exits $job 139 &&
    test_grep "^gridrun: site s1: rank 3 on s1n1 was killed by SIGSEGV" err && nothing_is_left
'

test_expect_success 'USR1 and USR2 reach every rank' '
    start "trap \"echo one\" USR1; trap \"echo two; exit 0\" USR2; echo up
        while :; do sleep 0.1 & wait; done" &&
    kill -USR1 $job && wait_until has_lines 8 out && kill -USR2 $job && test_exits $job 0 &&
    test_lines out {up,one,two}{,,,} && nothing_is_left
'

test_expect_success 'INT, TERM, HUP and KILL leave nothing, at whichever step they come' '
    signals=(INT TERM HUP KILL) statuses=(130 143 143 137) turn=0 &&
    for step in submitting accepted "is ready" releasing; do
        for again in 1 2; do
            head -c 300000 /dev/urandom | cat one-rank-ends - >fresh && chmod +x fresh &&
            rm -f steps && mkfifo steps && exec 9<>steps 8<steps &&
            background exec_on user $LAB_ACCOUNT gridrun -v "${ALL[@]}" -n 4 ./fresh 0 never \
                >out 2>steps 8<&- 9>&- &&
            job=$! && exec 9>&- && grep -q "$step" <&8 && kill -${signals[turn % 4]} $job &&
            cat <&8 >err && test_exits $job ${statuses[turn % 4]} && nothing_is_left || return
            turn=$((turn + 1 + (turn == 3)))
        done
    done
'

test_expect_success 'the job goes on after Ctrl-Z, and all its output is there after fg' '
    start "echo \$PMI_RANK up; $AWAIT_GO; seq -f \"\$PMI_RANK %.0f\" 800000" --lease 4 &&
    kill -STOP $job && touch $LAB_PUBLIC/go &&
    WAIT_LIMIT=60 wait_until eval "test -z \"\$(lab_helpers s0n0; lab_helpers s1n1)\"" &&
    kill -CONT $job && test_exits $job 0 && has_printed_everything 800000 &&
    test_must_be_empty err && nothing_is_left
'

test_expect_success 'it does too while the submit host sleeps through the lease' '
    start "echo \$PMI_RANK up; $AWAIT_GO; seq -f \"\$PMI_RANK %.0f\" 1000" --lease 4 &&
    asleep=$(lab_processes user gridrun) && kill -STOP $asleep && touch $LAB_PUBLIC/go &&
    WAIT_LIMIT=60 wait_until no_job_runs && kill -CONT $asleep &&
    test_exits $job 0 && has_printed_everything 1000 && test_must_be_empty err && nothing_is_left
'

for which in 'head -n 1' 'tail -n 1'; do
    test_expect_success "a helper that is killed ($which) fails the job, and leaves no orphan" '
        steady_start "${ALL[@]}" && kill -KILL $(lab_helpers s1n0 | $which) &&
        steady_fails node "site s1: node s1n0.*helper" && nothing_is_left
    '
done

# Nobody is left to remove the node's folder.
test_expect_success 'ranks go even if every process of gridrun on their node is killed at once' '
    start "echo up; sleep 999; :" && kill_together $(lab_processes s1n0 "[^ ]*gridrun-node" | tac) &&
    steady_fails node "site s1: node s1n0" && rm -rf $WORK/tmps/s1n0/gridrun-node-* && nothing_is_left
'

test_expect_success 'a manager that is killed fails the job too' '
    steady_start "${ALL[@]}" && kill -KILL $(lab_managers s0) &&
    steady_fails site "site s0: the job.s manager was killed" &&
    steady_output_is_whole out $RANKS 1 && nothing_is_left
'

test_expect_success 'a node that vanishes fails the job, and ends its own ranks' '
    steady_start "${ALL[@]}" --lease 4 &&
    lab router ip link set s1n1-eth0 down && test_when_finished "lab router ip link set s1n1-eth0 up" &&
    steady_fails node "site s1: node s1n1 has been silent" &&
    WAIT_LIMIT=40 wait_until no_job_runs
'

# Rank 0 has filled the spool for a reader that does not read, so the last line of rank 1 is held up.
test_expect_success 'so does one that vanishes after its ranks have ended, with output still to give' '
    nothing_is_left && rm -f $LAB_PUBLIC/go && open_feed &&
    background exec_on user $LAB_ACCOUNT gridrun --report report.json --lease 4 -hosts s0:2 -n 2 \
        sh -c "test \$PMI_RANK = 1 || exec yes \$(seq 999); $AWAIT_GO; echo last" >feed 2>err 8>&- &&
    job=$! && wait_until spool_is_held_up s0 && touch $LAB_PUBLIC/go &&
    wait_until eval "! compgen -G \"$WORK/tmps/s0n1/gridrun-node-*\"" &&
    lab router ip link set s0n1-eth0 down && test_when_finished "lab router ip link set s0n1-eth0 up" &&
    await_log $WORK/s0/agent "ended: .*node s0n1 has been silent" &&
    background cat <feed >/dev/null 8>&- && steady_fails node "site s0: node s0n1 has been silent" &&
    wait_until no_job_runs
'

test_expect_success 'a full spool fails the job, and what was printed has no gap' '
    nothing_is_left && stop_site s1 &&
    on s1 mount -t tmpfs -o size=2m,mode=700,uid=$LAB_UID tmpfs $WORK/s1/spool && lab_start_site s1 &&
    test_expect_code 125 submit timeout 60 gridrun -hosts s1 -n 1 \
        sh -c "trap \"\" TERM; seq 1000000; sleep 0.3; echo the end" >out 2>err &&
    test_grep "^gridrun: site s1: .*No space left on device" err &&
    test -s out && seq 1000000 | cmp -n $(($(wc -c <out) - 1)) - out && nothing_is_left
'

test_expect_success 'nor does it become a success while the submit host is away' '
    on s1 find $WORK/s1/spool -name output -delete && rm -f $LAB_PUBLIC/go &&
    id=$(submit gridrun --detach --lease 3 -hosts s1 -n 1 sh -c "$AWAIT_GO; seq 100000") &&
    wait_until eval "submit gridstat --json $id | jq -e .started" &&
    kill -KILL $(lab_processes user gridrun) &&
    fill_spool && touch $LAB_PUBLIC/go &&
    wait_until no_job_runs &&
    test_expect_code 125 submit timeout 30 gridstat --wait $id 2>err &&
    test_grep "site s1: .*No space left on device" err && nothing_is_left
'

test_expect_success 'a site whose spool is full refuses the next job, and says why' '
    fill_spool &&
    test_expect_code 125 submit timeout 30 gridrun "${ALL[@]}" -n 4 ./steady 2>err </dev/null &&
    test_grep "^gridrun: site s1: .*No space left on device" err && nothing_is_left
'

test_done
