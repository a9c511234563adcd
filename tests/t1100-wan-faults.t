#!/bin/bash
test_description='jobs across a WAN that is reset, cut and blocked'
test_time_limit=600
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/faults.sh"
. "$SOURCE_DIR/tests/lib/chaos.sh"
skip_all_unless_root

RANKS=3
ALL=(-hosts 's0:1,s1:1,s2:1')

# reset_while PID: every host's connections in turn, and a pause to let some data through.
reset_while() {
    local turn hosts=(user s0 s1 user s2)
    for ((turn = 0; turn < 40; turn++)); do
        is_gone "$1" && break
        lab_reset "${hosts[turn % 5]}" && sleep 0.1
    done >/dev/null
}

# relays_are JSON: the report's, as [from, to, through].
relays_are() {
    test_json report.json "[.relays[] | [.from, .to, .through]] == $1"
}

# The resets end the sessions of clients that have gone, sooner than TCP would.
heal() {
    lab heal "$1" && { lab_reset s0 && lab_reset s1 && lab_reset s2; } >/dev/null
}

# restart_with_clock SITE OFFSET
restart_with_clock() {
    stop_site "$1" &&
        start_daemon "$WORK/$1/agent" exec_on "$1" "$LAB_ACCOUNT" env FAKETIME="$2" \
            DONT_FAKE_MONOTONIC=1 LD_PRELOAD="$(faketime -f +0 printenv LD_PRELOAD)" \
            gridagent --config "$WORK/$1/agent.conf" &&
        await_log "$WORK/$1/agent" 'listening on'
}

test_expect_success 'three sites are up' '
    lab_start 3 1 10 nat && build_program steady &&
    lab_start_site s0 mapped ssh && lab_start_site s1 self ssh && lab_start_site s2 mapped ssh
'

test_expect_success 'resets, again and again, lose no message, output or stdin' '
    steady_start "${ALL[@]}" &&
    for turn in $(seq 4); do
        wait_until lab_has_peers s0 3 && wait_until lab_has_peers s1 3 || return
        for host in user s0 s1 s2; do
            steady_feed 5 && lab_reset $host || return
        done && steady_await || return
    done >resets && has_lines 20 resets &&
    steady_finish
'

test_expect_success 'nor do they in a flood of stdin and output' '
    seq 4000000 >flood && open_feed &&
    background exec_on user $LAB_ACCOUNT gridrun -hosts s1 -n 1 cat <feed >out 2>err 8>&- && job=$! &&
    head -n 1 flood >&8 && wait_until has_lines 1 out &&
    background tail -n +2 flood >&8 && lab_reset user >resets && has_lines 1 resets && exec 8>&- &&
    reset_while $job &&
    WAIT_LIMIT=60 test_exits $job 0 && cmp flood out && test_must_be_empty err && nothing_is_left
'

test_expect_success 'a cut that is shorter than the lease loses nothing' '
    steady_start "${ALL[@]}" && lab cut s1 && steady_feed 20 && sleep 5 &&
    ! has_lines $((RANKS * fed)) out && lab heal s1 && steady_await && steady_finish
'

test_expect_success 'agents are restarted, and the job goes on over new connections' '
    steady_start "${ALL[@]}" && stop_site s0 && stop_site s1 KILL &&
    steady_feed 5 && steady_await && lab_reset s0 && lab_reset s1 && steady_feed 5 &&
    lab_start_site s0 && lab_start_site s1 && steady_await && steady_finish
'

test_expect_success 'a site that is cut off for good fails the job, and every site ends its ranks' '
    steady_start "${ALL[@]}" --lease 4 && lab cut s1 && test_when_finished "heal s1" &&
    steady_fails network "site s1: nothing was heard from it for 4 seconds" &&
    steady_output_is_whole out $RANKS 1 && wait_until no_job_runs
'

test_expect_success 'so it does when the other sites had already finished' '
    nothing_is_left &&
    background exec_on user $LAB_ACCOUNT gridrun -v --lease 4 -hosts s0:1,s1:1 -n 2 \
        sh -c "echo up; test \$PMI_RANK = 0 || sleep 999" >out 2>err && job=$! &&
    wait_until has_lines 2 out && wait_until grep -q "site s0 is done" err && sleep 1 &&
    lab cut s1 && test_when_finished "heal s1" &&
    test_exits $job 125 && test_grep "^gridrun: site s1: nothing was heard" err &&
    wait_until no_job_runs
'

test_expect_success 'a link opens from whichever side can' '
    nothing_is_left && lab_block s0 s1 && lab_block s2 s1 && test_when_finished lab_unblock &&
    steady_start "${ALL[@]}" &&
    wait_until lab_has_peers s1 3 && steady_feed 20 && steady_finish &&
    test_json report.json "all(.relays[]; .bytes < 100000)"
'

test_expect_success 'two sites that cannot meet are relayed by a third, and the report says so' '
    lab_block s0 s1 && lab_block s1 s0 && test_when_finished lab_unblock &&
    steady_start "${ALL[@]}" && wait_until lab_has_peers s2 3 && steady_feed 10 && steady_await &&
    steady_feed 10 && lab_reset s2 && steady_finish &&
    test_json report.json "[.relays[] | select(any(.through[]; . == \"s2\")) | [.from, .to]]
        == [[\"s0\", \"s1\"], [\"s1\", \"s0\"]]"
'

test_expect_success 'with no third site they are relayed by gridrun, and --detach warns of it' '
    lab_block s0 s1 && lab_block s1 s0 && test_when_finished lab_unblock &&
    RANKS=2 && steady_start -hosts s0:1,s1:1 && steady_feed 20 && lab_reset user && steady_finish &&
    relays_are "[[\"s0\", \"s1\", [\"submit host\"]], [\"s1\", \"s0\", [\"submit host\"]]]" &&
    id=$(submit gridrun --detach -hosts s0:1,s1:1 -n 2 sleep 999 2>err) &&
    test_grep "relayed through this host|needs this host" err &&
    submit gridcancel $id && nothing_is_left
'

test_expect_success 'the submit host drops off for longer than the lease, and misses nothing' '
    background exec_on user $LAB_ACCOUNT gridrun --lease 7 "${ALL[@]}" -n 3 sh -c "echo \$PMI_RANK up;
        until test -e $LAB_PUBLIC/go; do sleep 0.1; done; seq -f \"\$PMI_RANK %g\" 50000; exit 3" \
        >out 2>err && job=$! &&
    wait_until has_lines 3 out && lab cut user && test_when_finished "lab heal user" &&
    touch $LAB_PUBLIC/go && WAIT_LIMIT=60 wait_until grep -q "the job goes on without this host" err &&
    lab cut s2 && lab heal user && wait_until has_lines 50003 out && lab heal s2 &&
    WAIT_LIMIT=60 test_exits $job 3 &&
    for rank in 0 1 2; do echo $rank up && seq -f "$rank %g" 50000; done >expected &&
    sort -s -n -k 1,1 out | cmp - expected && heal user && nothing_is_left
'

test_expect_success 'a few runs of the chaos benchmark end as they should' '
    for seed in 3 5 9 10 13; do
        chaos_run $seed
        echo "$verdict, $story" && [[ $verdict =~ succeeded|stopped ]] || return
    done
'

test_expect_success 'a clock that is two minutes off does no harm, and one an hour off is named' '
    submit gridproxy init -q -cert $WORK/user/usercert.pem -key $WORK/user/userkey.pem &&
    for offset in +120 -120; do
        restart_with_clock s1 $offset && steady_start "${ALL[@]}" && steady_finish || return
    done &&
    restart_with_clock s1 -3600 && steady_launch "${ALL[@]}" &&
    steady_fails credential "site s1: .*clock skew.*(60 minutes|1 hour) behind" &&
    test_must_be_empty out && nothing_is_left
'

test_done
