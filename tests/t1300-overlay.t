#!/bin/bash
test_description='overlay shapes, --explain, --dot and the summary of traffic'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"

test_expect_success 'one MPI job runs over every shape' '
    build_program hello &&
    for shape in auto full star line ring tree fat-tree torus cube pm2i shuffle chordal-ring omega bus; do
        gridrun --local=6 --overlay $shape -n 6 ./hello >out && test "$(grep -c "sum 15" out)" = 6 || return
    done
'

test_expect_success '--explain shows ranks, routes and links, and runs nothing' '
    gridrun --local=5 --overlay ring --explain -n 7 touch ran >out && test ! -e ran &&
    test_grep "^  2-3 +site local1, LAN 1, node $(hostname)$" out &&
    test_grep "^  local0 to local4: tcp, direct, round trip [0-9.]+ ms$" out &&
    test_grep "^  local0 to local3: tcp, relayed through local4, round trip" out &&
    test "$(grep -c "^  local. - local.: [0-9.]* ms$" out)" = 5 &&
    test_grep "^  degree 2, diameter 2, bisection width 2$" out && no_process_left
'

test_expect_success 'on a bus the sites have no links, and share the submit host' '
    gridrun --local=3 --overlay bus --explain -n 3 true >out &&
    test_grep "^  local0 to local2: tcp, relayed through the submit host" out && ! grep "local. - local" out
'

test_expect_success 'sites with one GLOBUS_LAN_ID share a LAN' '
    campus="(environment=(GLOBUS_LAN_ID campus))" &&
    gridrun --local --explain "+ $(subjob a 1 true "$campus") $(subjob b 1 true) $(subjob c 1 true "$campus")" >out &&
    test_grep "local0, LAN 0" out && test_grep "local1, LAN 1" out && test_grep "local2, LAN 0" out
'

test_expect_success '--dot has a node for each site and an edge for each link' '
    gridrun --local=4 --overlay star --dot -n 8 true >out &&
    test_grep "^  s3 \[label=\"local3.nranks 6-7\"\]$" out &&
    grep -o "s. -- s." out >edges && test_lines edges "s0 -- s1" "s0 -- s2" "s0 -- s3"
'

test_expect_success 'a name from a site stays text in the picture' '
    make_identity && make_site odd && site_set odd site name "a\"];b\\" && start_site odd &&
    gridrun -hosts "$(contact odd)" --dot -n 1 true >out && grep -F "label=\"a?];b?\\nranks 0\"" out
'

test_expect_success '-v sums the traffic by route, and names the busiest pair on the WAN first' '
    compile_mpi "$SOURCE_DIR/bench/pingpong-mpi.c" pingpong &&
    gridrun -v --local=2 -n 2 ./pingpong 1048576,1,0 >out 2>err &&
    test_grep "^gridrun: route tcp: 4 MiB in " err &&
    grep -m 1 "over the WAN" err >first && test_grep "rank . at local. sent 2 MiB to rank . at local." first
'

test_expect_success 'the report names every site that relayed, in both directions' '
    build_program tell-everyone &&
    gridrun --local=5 --overlay line --report report.json -x MESSAGE=m -x OUTPUT=o -n 5 ./tell-everyone &&
    test_json report.json "[.relays[] | select([.from, .to] | sort == [\"local0\", \"local4\"])
        | .through - [\"submit host\"] | join(\" \")] == [\"local1 local2 local3\", \"local1 local2 local3\"]"
'

test_expect_success '-v says what was relayed' '
    gridrun -v --local=2 --overlay bus -n 2 ./pingpong 1048576,1,0 >out 2>err &&
    test_grep "^gridrun: relayed: 2[.0-9]* MiB from local0 to local1 through the submit host$" err
'

test_expect_success 'an unknown shape is refused with the list' '
    test_expect_code 125 gridrun --overlay donut -n 1 true 2>err && test_grep "donut.*torus, cube" err
'

test_done
