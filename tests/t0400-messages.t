#!/bin/bash
test_description='point-to-point messages, on mixed routes and all through the gateways'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

test_expect_success 'the programs build' '
    build_program messages && build_program huge && build_program traffic
'

for route in auto tcp; do
    test_expect_success "route $route: four ranks on two sites run every case" '
        run_cases --local=2 --route $route -n 4 ./messages
    '
    while read -r name behaviour; do
        test_expect_success "route $route: $behaviour" "passed $name"
    done <<-EOF
		expected messages of any length reach a posted receive
		probed probes see messages of any length, and a matched probe takes them
		synchronous a synchronous send ends only when it is received
		persistent persistent and buffered sends can be repeated
		cancelled a receive can be cancelled until it is matched
		truncated a message that is too long is an error and overruns nothing
		strided derived datatypes arrive whole
		cut_elements a datatype is unpacked though a frame ends inside an element
		wildcards wildcard receives take messages from both routes, each in order
		reversed messages past the credit can be received last first
		absent_peer a call that has returned owes its peer nothing
		children a rank can fork and run other programs
		intercommunicator intercommunicators join sites
	EOF
done

test_expect_success 'a native reduction is right when rank 0 is alone on its node' '
    build_program lone_root &&
    run_cases --local=2 --collectives native -n 4 ./lone_root
'

test_expect_success 'a message of over 4 GiB crosses between sites' '
    run_cases --local=2 -n 2 ./huge
'

test_expect_success 'the report counts messages and bytes on both routes' '
    gridrun --local=2 -n 4 --report none.json ./traffic 0 &&
    gridrun --local=2 -n 4 --report ten.json ./traffic 10 &&
    jq -sc "[.[1].pairs[] as \$ten | select(\$ten.from == 0)
        | (.[0].pairs | map(select(.from == 0 and .to == \$ten.to))[0]) as \$none
        | [\$ten.to, \$ten.route, \$ten.messages - (\$none.messages // 0),
            \$ten.bytes - (\$none.bytes // 0)]] | sort" none.json ten.json >counted &&
    echo "[[1,\"vendor\",10,10000],[2,\"tcp\",10,20000],[3,\"tcp\",10,30000]]" >wanted &&
    test_cmp wanted counted
'

test_expect_success 'route tcp sends the messages within a site through its gateway too' '
    gridrun --local=1 --route tcp -n 3 --report tcp.json ./traffic 10 &&
    test_json tcp.json "all(.pairs[]; .route == \"tcp\")
        and ([.pairs[] | select(.from == 0 and .bytes >= 10000)] | length == 2)"
'

test_done
