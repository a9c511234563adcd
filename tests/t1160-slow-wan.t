#!/bin/bash
test_description='jobs across a WAN that is slow, loses packets, or drops the long ones'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/faults.sh"
skip_all_unless_root

MIB=$((1024 * 1024))

sent_by() {
    lab wanbytes "$1" | cut -d ' ' -f 1
}

# exchange MIB GRIDRUN-ARGUMENT...: the first two ranks send that much there and back, once.
exchange() {
    submit timeout 100 gridrun --report report.json "${@:2}" "$LAB_PUBLIC/pingpong" \
        $(($1 * MIB)),1,1 >out 2>err
}

# drop_long_packets FROM TO: with no word to the sender, until lab_unblock.
drop_long_packets() {
    lab router nft -f - <<END
table ip blocks { chain forward { type filter hook forward priority 1;
    ip saddr $(lab_address "$1") ip daddr $(lab_address "$2") meta length > 1400 drop; }; }
END
}

# lengthen_path FROM TO MS: their packets pass a second delay line, each way.
lengthen_path() {
    local from to
    from=$(lab_address "$1") to=$(lab_address "$2")
    lab router "$WORK/labs/$LAB_NAME/delay" detour "$3" && lab router ip -batch - <<END
link set detour up
route add default dev detour table 101
rule add pref 0 iif detour lookup main
rule add pref 0 iif delay from $from to $to lookup 101
rule add pref 0 iif delay from $to to $from lookup 101
END
}

test_expect_success 'three sites are up' '
    LAB_MBIT=10 LAB_LOSS_PERCENT=0.3 lab_start 3 0 30 nat &&
    compile_mpi "$SOURCE_DIR/bench/pingpong-mpi.c" "$LAB_PUBLIC/pingpong" &&
    for site in s0 s1 s2; do
        on $site ip link set eth0 gso_max_segs 1 && lab_start_site $site self fork || return 1
    done && on user ip link set eth0 gso_max_segs 1
'

test_expect_success 'a message that takes seconds crosses once' '
    before=$(sent_by s0) && exchange 5 -hosts s0,s1 -n 2 &&
    test $(($(sent_by s0) - before)) -lt $((5 * MIB * 5 / 4))
'

test_expect_success 'so it does through the submit host and ssh, and outlasts the lease' '
    lab_block s0 s1 && lab_block s1 s0 && test_when_finished lab_unblock &&
    before=$(sent_by s0) && exchange 5 --lease 5 -hosts ssh://s0,ssh://s1 -n 2 &&
    test $(($(sent_by s0) - before)) -lt $((5 * MIB * 5 / 4))
'

test_expect_success 'a path that drops long packets is left for another' '
    drop_long_packets s0 s1 && test_when_finished lab_unblock &&
    exchange 1 -hosts s0,s1,s2 -n 3 &&
    test_json report.json "any(.relays[]; [.from, .to] == [\"s0\", \"s1\"] and .bytes > $MIB)"
'

test_expect_success 'a link that is far slower than the way round is passed over' '
    lengthen_path s0 s1 300 && ip netns pids "lab-$LAB_NAME-wan" >>"$WORK/.daemons" &&
    submit timeout 100 gridrun --report report.json -hosts s0,s1,s2 -n 3 "$LAB_PUBLIC/pingpong" 8,3,1 100000,1,0 >out &&
    test_json report.json "any(.links[]; [.from, .to] == [\"s0\", \"s1\"] and .round_trip_ms > 300)" &&
    test_json report.json "any(.relays[]; [.from, .to, .through] == [\"s0\", \"s1\", [\"s2\"]] and .bytes > 100000)"
'

test_done
