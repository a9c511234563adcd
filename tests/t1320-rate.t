#!/bin/bash
test_description='the rate key, --compress, and the links in the report'
. "$(dirname "$0")/lib/harness.sh"

MIB=1048576

# name_sites [NORTH'S-RATE]: in sites.conf.
name_sites() {
    local site
    mkdir -p "$HOME/.config/gridrun" || return
    for site in west south east north; do
        printf '[%s]\ncontact = %s\n' $site "$(contact $site)"
    done >"$HOME/.config/gridrun/sites.conf"
    [ $# = 0 ] || echo "rate = $1" >>"$HOME/.config/gridrun/sites.conf"
}

# link_is FROM TO CONDITION
link_is() {
    test_json report.json "[.links[] | select(.from == \"$1\" and .to == \"$2\") | $3] == [true]"
}

# At 20K a second, the first broadcast alone would take most of a minute.
is_held_back() {
    test_expect_code 124 gridrun --compress off --timeout 2 --report report.json -hosts north,south -n 2 \
        ./broadcasts 1 0 && no_process_left
}

test_expect_success 'four agents start' '
    make_identity && build_program broadcasts &&
    start_site north && start_site south && start_site east && start_site west && name_sites
'

test_expect_success 'the report has each link, from both ends' '
    gridrun --compress off --report report.json -hosts north,south -n 2 ./broadcasts 4 300 &&
    test_json report.json "[.links[] | select(.to != \"submit host\") | keys_unsorted] | length == 2
        and all(. == [\"from\", \"to\", \"round_trip_ms\", \"streams\", \"bytes\", \"wire_bytes\"])" &&
    link_is north south ".bytes >= 3 * $MIB and .bytes < 5 * $MIB and .streams > 0 and .round_trip_ms > 0" &&
    link_is south north ".bytes < $MIB / 4"
'

test_expect_success 'on a link that is the limit, constant data is compressed unless that is off' '
    name_sites 8M &&
    gridrun --report report.json -hosts north,south -n 2 ./broadcasts 8 300 &&
    link_is north south ".wire_bytes < .bytes / 2" &&
    gridrun --compress off --report report.json -hosts north,south -n 2 ./broadcasts 4 300 &&
    link_is north south ".wire_bytes == .bytes"
'

test_expect_success 'the ranks learn the rate, and others then pass a broadcast on' '
    gridrun --compress off --report report.json -hosts north,south,east,west -n 4 ./broadcasts 5 1500 &&
    test_json report.json "[.pairs[] | select(.from == 0) | .bytes] | add < 10 * $MIB"
'

test_expect_success 'rate in sites.conf holds a job back' '
    name_sites 20K && is_held_back
'

test_expect_success 'and its output, which is too little for a wide connection' '
    gridrun -hosts north -n 1 seq 20000 | { read -r _ && start=$SECONDS && cat >out && echo $((SECONDS - start)) >span; } &&
    test "$(cat span)" -ge 3 && seq 2 20000 | cmp - out
'

test_expect_success 'rate under [site] does too, and a user cannot raise it' '
    stop_site north && site_set north site rate 20K && start_site north && name_sites 1G && is_held_back
'

test_expect_success 'a bad rate or choice is refused, with what to write' '
    for rate in fast 100 100Mbit; do
        name_sites $rate && test_expect_code 125 gridrun -hosts north -n 1 true 2>err &&
        test_grep "sites.conf:[0-9]+: \"$rate\" is not a rate; write bytes a second" err || return
    done &&
    site_set north site rate 0 && ! gridagent --config north/agent.conf --check 2>err && test_grep "is not a rate" err &&
    test_expect_code 125 gridrun --compress on -n 1 true 2>err && test_grep "write auto or off" err
'

test_done
