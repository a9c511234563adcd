#!/bin/bash
test_description='sites on systems that have no file locks, or no X25519'
. "$(dirname "$0")/lib/harness.sh"

# with LIBRARY COMMAND...: the programs that it starts have tests/programs/LIBRARY.c preloaded.
with() {
    local library
    library=$(compile_cached cc "$SOURCE_DIR/tests/programs/$1.c" -shared -fPIC) &&
        LD_PRELOAD=$library ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 "${@:2}"
}

test_expect_success 'with no locks, edits that come together are all kept' '
    make_identity && make_site north &&
    seq 8 | with lockless xargs -P 8 -I{} gridadmin map --config north/agent.conf /CN={} "$(id -un)" &&
    test "$(grep -c "^\"/CN=" north/grid-mapfile)" = 8 &&
    for i in 1 2 3 4; do
        gridadmin site host$i --ca ca --name host$i --host host$i.example --personal || return
    done &&
    seq 4 | with lockless xargs -P 4 -I{} gridadmin revoke --ca ca host{}/hostcert.pem &&
    test "$(openssl crl -noout -text -in ca/certificates/*.r0 | grep -c "Serial Number")" = 4 &&
    test -z "$(find north ca -name "*.lock")"
'

test_expect_success 'a lock that a crash left is named, and nothing is changed' '
    touch north/.gridadmin.lock && cp north/grid-mapfile before &&
    test_expect_code 1 gridadmin unmap --config north/agent.conf /CN=1 2>err &&
    test_grep "remove .*north/.gridadmin.lock$" err && test_cmp before north/grid-mapfile &&
    rm north/.gridadmin.lock
'

test_expect_success 'with no locks, an agent runs jobs, keeps to max_ranks, and says what it cannot count' '
    site_set north site max_ranks 2 && with lockless start_site north &&
    gridrun -hosts "$(contact north)" -n 2 true &&
    test_expect_code 125 gridrun -hosts "$(contact north)" -n 3 true 2>err && test_grep "limit is 2" err &&
    await_log north/agent "warning: .*spool: .*no locks, so max_connections" &&
    gridagent --config north/agent.conf --check 2>err && ! grep "no locks" err
'

test_expect_success 'a job runs where the agent, the submit host or every process lacks X25519' '
    build_program hello && with no-x25519 start_site strict &&
    gridrun -hosts "$(contact north),$(contact strict)" -n 2 ./hello >out && has_lines 2 out &&
    with no-x25519 gridrun -hosts "$(contact north),$(contact strict)" -n 2 ./hello >out &&
    has_lines 2 out && with no-x25519 gridrun --local=2 -n 2 ./hello >out && has_lines 2 out
'

test_done
