#!/bin/bash
test_description='the gateway is a process of its own, which no disk holds up'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/faults.sh"
skip_all_unless_root

# start_talking GRIDRUN-ARGUMENT...: sets $job.
start_talking() {
    rm -rf report.json "$talk" && install -d -m 777 "$talk" || return
    background exec_on user "$LAB_ACCOUNT" gridrun --report report.json "$@" ./keeps-talking "$talk" \
        </dev/null >out 2>err
    job=$!
    WAIT_LIMIT=60 wait_until test -s out
}

has_made_rounds() {
    [ "$(wc -l <"$talk/rounds")" -ge "$1" ]
}

# survives_stall: s0's home hangs for 140 rounds, which take over twice a lease of 3 s. Their output
# must come only afterwards, and whole.
survives_stall() {
    local daemon before printed status
    daemon=$(cat "$WORK/sshd/s0-cache.pid") && kill -STOP "$daemon" || return
    before=$(wc -l <"$talk/rounds")
    WAIT_LIMIT=40 wait_until has_made_rounds $((before + 140))
    status=$? printed=$(wc -l <out)
    kill -CONT "$daemon" && test $status = 0 && test "$printed" -le $((before + 1)) &&
        touch "$talk/stop" && test_exits "$job" 0 && test_must_be_empty err &&
        cmp out "$talk/rounds" && no_process_left
}

# drop_long_packets SITE: of those that it sends, and with no ICMP. Until lab_unblock.
drop_long_packets() {
    lab router nft -f - <<END
table ip blocks { chain forward { type filter hook forward priority 1;
    ip saddr $(lab_address "$1") meta length > 1400 drop; }; }
END
}

wan_bytes() {
    lab wanbytes "$1" | awk '{ print $1 + $2 }'
}

# has_carried SITE BYTES
has_carried() {
    [ "$(wan_bytes "$1")" -gt "$2" ]
}

gateway_of() {
    local pid
    for pid in $(lab_processes "$1"); do
        ! grep -qsx gridrun-gateway "/proc/$pid/comm" || echo "$pid"
    done
}

test_expect_success 'three sites are up, and the home of one is a file system that can hang' '
    lab_start 3 1 10 nat && build_program keeps-talking && talk=$LAB_PUBLIC/talk &&
    lab_cache s0 /home &&
    lab_make_site s0 self ssh && site_set s0 site spool /home/$LAB_ACCOUNT/spool &&
    lab_start_site s0 && lab_start_site s1 mapped fork && lab_start_site s2 mapped fork
'

test_expect_success 'a spool that hangs for longer than the lease delays output, and no message' '
    start_talking --lease 3 -hosts s0:1,s1:1 -n 2 && survives_stall
'

test_expect_success 'so it does at ssh sites whose messages all pass through the submit host' '
    start_talking --lease 3 --overlay bus -hosts ssh://s0,ssh://s1 -n 2 && survives_stall &&
    test_json report.json "[.relays[].through] == [[\"submit host\"], [\"submit host\"]]"
'

test_expect_success 'a cancel ends the ranks while the spool hangs' '
    start_talking -hosts s0:1,s1:1 -n 2 && daemon=$(cat "$WORK/sshd/s0-cache.pid") &&
    ranks=$(lab_processes s0n0 "[^ ]*keeps-talking") && test -n "$ranks" &&
    kill -STOP $daemon && test_when_finished "kill -CONT $daemon" &&
    kill -TERM $job && wait_until is_gone $ranks &&
    kill -CONT $daemon && test_exits $job 143 && no_process_left
'

test_expect_success 'a gateway has no file open' '
    start_talking -hosts s0:1,s1:1 -n 2 && pid=$(gateway_of s1) && test -n "$pid" &&
    find /proc/$pid/fd -lname "/*" ! -lname /dev/null ! -name 2 >files && test_must_be_empty files
'

test_expect_success 'a gateway that is killed fails the job, and leaves nothing' '
    kill -KILL $pid && steady_fails site "site s1: the job.s gateway was killed" && nothing_is_left
'

test_expect_success 'so does one whose helpers are on other hosts' '
    start_talking -hosts s0:1,s1:1 -n 2 && kill -KILL $(gateway_of s0) &&
    steady_fails site "site s0: the job.s gateway was killed" && no_process_left
'

test_expect_success 'a gateway that is told to end cancels the job' '
    start_talking -hosts s0:1,s1:1 -n 2 && kill -TERM $(gateway_of s1) &&
    test_exits $job 143 && test_grep "site s1: the job was cancelled at the site" err && nothing_is_left
'

test_expect_success 'messages that cannot move, on any route, end the job with the path' '
    build_program broadcasts || return
    background exec_on user $LAB_ACCOUNT gridrun -v --lease 6 --compress off --report report.json \
        -hosts s2:1,s1:1 -n 2 ./broadcasts 1000000 0 >out 2>err && job=$! &&
    before=$(wan_bytes s2) && wait_until has_carried s2 $((before + 5000000)) &&
    drop_long_packets s2 && test_when_finished lab_unblock &&
    steady_fails network "site s2: its messages to .* have not moved for 6 seconds.* MTU"
'

# The submit host is kept from s1, or it would stand in for the relay. Each side of the cut then has
# its own view, and that of s0 is checked. The rounds before the cut give s1 time to report its links.
test_expect_success 'a relay that is lost is blamed, and not the site behind it' '
    start_talking -v --lease 5 --overlay star -hosts s2:1,s0:1,s1:1 -n 3 &&
    wait_until grep -q "traffic is relayed from s. to s. through" err &&
    lab_block user s1 && lab_reset s1 dst $(lab_address user) &&
    wait_until lab_has_peers s1 1 && wait_until has_made_rounds $(($(wc -l <"$talk/rounds") + 25)) &&
    lab cut s2 &&
    WAIT_LIMIT=40 wait_until grep -aqs "\"lost\": *2" $WORK/homes/s0/$LAB_ACCOUNT/spool/*/*/jobs/*/events &&
    grep -ah "\"lost\": *2" $WORK/homes/s0/$LAB_ACCOUNT/spool/*/*/jobs/*/events >losses &&
    test_grep "site s2: nothing was heard from it for 5 seconds, nor from site s1, for which it relayed" losses &&
    lab heal s2 && lab_unblock && WAIT_LIMIT=60 test_exits $job 125
'

test_done
