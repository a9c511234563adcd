#!/bin/bash
test_description='the ssh back end places ranks, keeps its sessions, and survives its nodes'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# placed OPTION...: print the node of each rank of such a job, in rank order.
placed() {
    submit gridrun -hosts s0 -l "$@" hostname | sort -V | cut -d ' ' -f 2 | xargs
}

# logins NODE
logins() {
    grep -c Accepted "$WORK/sshd/$1.log"
}

# pids_on HOST PATTERN: the processes there whose command line matches.
pids_on() {
    local pid
    for pid in $(ip netns pids "lab-$LAB_NAME-$1"); do
        ! tr '\0' ' ' 2>/dev/null <"/proc/$pid/cmdline" | grep -Eq -e "$2" || echo "$pid"
    done
}

keeps_nothing_open() {
    [ -z "$(pids_on s0 '--standby'; pids_on s0n0 'gridrun-node|^sshd: test')" ]
}

# reconfigure SECTION KEY VALUE
reconfigure() {
    site_set s0 "$@" && stop_site s0 && lab_start_site s0
}

# start_sleepers: a job with a rank on each of two nodes, whose gridrun is $job.
start_sleepers() {
    background exec_on user "$LAB_ACCOUNT" gridrun -hosts s0 -n 2 -ppn 1 --report report.json \
        sh -c 'setsid sleep 99 & echo up; wait' >out 2>err
    job=$!
    wait_until has_lines 2 out
}

# lan NODE up|down: while it is down, its packets vanish in both directions.
lan() {
    lab router ip link set "$1-eth0" "$2"
}

# power_off NODE: its session ends unbeknown to the head, whose packets on that vanish. Sets $port.
power_off() {
    port=$(on "$1" ss -Htn state established sport = :22 | sed 's/.*://; s/ //g')
    on "$1" nft -f - <<END &&
table ip power {
    chain in { type filter hook input priority 0; tcp sport $port drop; }
    chain out { type filter hook output priority 0; tcp dport $port drop; }
}
END
        pids_on "$1" '^sshd: test|--standby' | kill_all
}

# power_on NODE: the head's next packet on that session gets a reset. Any packet will do, even a
# late acknowledgement, so from here on its ssh may end at any time.
power_on() {
    on "$1" nft "insert rule ip power in tcp sport $port reject with tcp reset;
        insert rule ip power out tcp dport $port tcp flags & rst != 0 accept"
}

# logs_in COUNT: a job runs on s0n0, and that takes so many new logins.
logs_in() {
    local before
    before=$(logins s0n0)
    test "$(placed -n 1)" = s0n0 && test "$(logins s0n0)" = $((before + $1))
}

# has_one_session NODE
has_one_session() {
    [ "$(pids_on "$1" --standby | wc -l)" = 1 ]
}

open_session() {
    test "$(placed -n 1)" = s0n0 && no_process_left && wait_until has_one_session s0n0
}

test_expect_success 'ranks fill the slots in order' '
    lab_start 1 3 0 nat && lab_start_site s0 mapped ssh 4 &&
    test "$(placed -n 6)" = "s0n0 s0n0 s0n0 s0n0 s0n1 s0n1"
'

test_expect_success 'ranks per node, CPUs per rank and hostCount shape the placement' '
    test "$(placed -n 3 -ppn 1)" = "s0n0 s0n1 s0n2" &&
    test "$(placed -n 1 -ppn 1 hostname : -hosts s0 -n 1 -ppn 1)" = "s0n0 s0n1" &&
    test "$(placed -n 3 --cpus-per-rank 2)" = "s0n0 s0n0 s0n1" &&
    submit gridrun "+ $(subjob s0 4 /bin/hostname "(hostCount=3)")" >out &&
    test_lines out s0n0 s0n0 s0n1 s0n2
'

test_expect_success 'a job takes idle nodes first, then free slots, and then shares' '
    no_process_left && start_sleepers &&
    test "$(placed -n 2)" = "s0n2 s0n2" &&
    test "$(placed -n 8)" = "s0n2 s0n2 s0n2 s0n2 s0n0 s0n0 s0n0 s0n1" &&
    test "$(placed -n 11)" = "$(echo s0n2{,,,} s0n0{,,,} s0n1{,,})" &&
    kill $job && test_exits $job 143 && no_process_left && test "$(placed -n 1)" = s0n0
'

test_expect_success 'jobs that come together get a node each' '
    jobs=() && rm -f out.* &&
    for i in 1 2 3; do
        background submit gridrun -hosts s0 -n 1 sh -c \
            "touch ~/came.$i; until [ \$(ls ~/came.* | wc -l) = 3 ]; do sleep 0.1; done; hostname" >out.$i
        jobs+=($!)
    done &&
    test_exits ${jobs[0]} 0 && test_exits ${jobs[1]} 0 && test_exits ${jobs[2]} 0 &&
    cat out.? >nodes && test_lines nodes s0n{0,1,2}
'

test_expect_success 'a job that does not fit is refused, with the reason' '
    test_expect_code 125 submit gridrun -hosts s0 -n 13 true 2>err &&
    test_grep "1 of the ranks do not fit its 12 slots on 3 nodes" err &&
    test_expect_code 125 submit gridrun -hosts s0 -n 4 -ppn 1 true 2>err &&
    test_grep "at 1 a node; .*-ppn" err &&
    test_expect_code 125 submit gridrun -hosts s0 -n 1 --cpus-per-rank 5 true 2>err &&
    test_grep "at 5 CPUs a rank" err
'

test_expect_success 'jobs share one login, even more of them at once than sshd allows sessions' '
    open_session && before=$(logins s0n0) && jobs=() &&
    for i in {1..12}; do
        background submit gridrun -hosts s0 -n 3 -ppn 1 sh -c \
            "[ \$PMI_RANK = 0 ] || exit 0; touch ~/up.$i; until [ \$(ls ~/up.* | wc -l) = 12 ]; do sleep 0.1; done; echo $i" \
            >out.$i
        jobs+=($!)
    done &&
    for i in {1..12}; do
        test_exits ${jobs[i - 1]} 0 && test_lines out.$i $i || return 1
    done &&
    test "$(logins s0n0)" = $before && no_process_left
'

test_expect_success 'arguments and variables reach the rank as they were typed' '
    text="a b; \$(touch ~/ran) \`touch ~/ran\` '\''\"\\ *" &&
    submit gridrun -hosts s0 -n 1 -genv TEXT "$text" sh -c "printenv TEXT; printf \"%s\\n\" \"\$1\"" \
        sh "$text" >out &&
    test_lines out "$text" "$text" && test ! -e "$WORK/homes/s0/$LAB_ACCOUNT/ran"
'

test_expect_success 'a node that has rebooted is logged in to again' '
    open_session && power_off s0n0 && test -n "$(pids_on s0 "^ssh .* s0n0 ")" &&
    power_on s0n0 && logs_in 1
'

test_expect_success 'a session that has gone silent is replaced' '
    open_session && frozen=$(pids_on s0n0 "^sshd: test") && kill -STOP $frozen && logs_in 1 &&
    kill -CONT $frozen && wait_until has_one_session s0n0 && no_process_left
'

test_expect_success 'gridrun can be upgraded on a node alone, and on the head' '
    open_session && helper=$LAB_PUBLIC/gridrun/libexec/gridrun/gridrun-node &&
    on s0n0 sh -c "cp $helper /tmp/new && mount --bind /tmp/new $helper" && logs_in 1 &&
    on s0n0 umount -l $helper &&
    cp $helper $helper.new && mv $helper.new $helper && logs_in 1
'

test_expect_success 'a node that loses its ssh session mid-run is named, and nothing is left' '
    start_sleepers && kill -KILL $(pids_on s0n1 "^sshd: test") &&
    test_exits $job 125 && test_grep "^gridrun: site s0: node s0n1" err &&
    test_json report.json ".reason == \"node\"" && no_process_left
'

test_expect_success 'nothing is left when the standby, the tether or the manager is killed' '
    start_sleepers && kill -KILL $(pids_on s0n1 --standby) &&
    test_exits $job 125 && test_grep "node s0n1" err && no_process_left &&
    start_sleepers && kill -KILL $(list_tethers) &&
    test_exits $job 125 && no_process_left &&
    start_sleepers && kill -KILL $(pids_on s0 "gridagent --session") &&
    test_exits $job 125 && no_process_left
'

test_expect_success 'a login shell may print, and sessions close once they are idle' '
    sockets=$WORK/s0/spool/accounts/$LAB_ACCOUNT/ssh && rm "$sockets"/* && kill $(list_tethers) &&
    echo "printf welcome" >"$WORK/homes/s0/$LAB_ACCOUNT/.bashrc" &&
    reconfigure jobmanager keep_open 1s &&
    test "$(placed -n 1)" = s0n0 &&
    wait_until keeps_nothing_open &&
    test -z "$(ls "$sockets")"
'

test_expect_success 'a change of remote_shell takes effect at once' '
    reconfigure jobmanager keep_open 10m && test "$(placed -n 1)" = s0n0 &&
    reconfigure jobmanager remote_shell "ssh -p 23" &&
    test_expect_code 125 submit gridrun -hosts s0 -n 1 true 2>err &&
    test_grep "node s0n0 cannot be used: .*port 23: Connection refused" err &&
    reconfigure jobmanager remote_shell no-such-shell &&
    test_expect_code 125 submit gridrun -hosts s0 -n 1 true 2>err &&
    test_grep "cannot run no-such-shell.*remote_shell" err &&
    reconfigure jobmanager remote_shell ssh
'

test_expect_success 'a node that goes silent mid-run is named, and cleans up when it is back' '
    reconfigure jobmanager remote_shell "ssh -oServerAliveInterval=1 -oServerAliveCountMax=2" &&
    start_sleepers && lan s0n1 down &&
    test_exits $job 125 && test_grep "^gridrun: site s0: node s0n1 was lost: .*not responding" err &&
    lan s0n1 up && wait_until has_no_leftovers
'

test_expect_success 'a node that is unknown, or has died since the last job, is named' '
    site_set s0 jobmanager-fork backend fork && reconfigure jobmanager nodes "s0n2 nowhere" &&
    test_expect_code 125 submit gridrun -hosts s0 -n 2 true 2>err &&
    test_grep "node nowhere cannot be used: .*Could not resolve" err &&
    submit gridrun "+ $(subjob s0:2119/jobmanager 2 /bin/true "(subjobStartType=loose-barrier)")
        $(subjob s0:2119/jobmanager-fork 1 /bin/hostname)" >out 2>err &&
    test_lines out s0 && test_grep "node nowhere cannot be used.*going on without" err &&
    reconfigure jobmanager remote_shell "ssh -oConnectTimeout=2" &&
    test "$(placed -n 1)" = s0n2 && lan s0n2 down &&
    test_expect_code 125 submit gridrun -hosts s0 -n 1 true 2>err &&
    test_grep "node s0n2 cannot be used: .*(timed out|No route)" err &&
    no_process_left
'

test_done
