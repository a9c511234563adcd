#!/bin/bash
test_description='the agent refuses what is past its limits, and goes on serving the rest'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/api.sh"

limit() {
    site_set north site "$1" "$2" && reload_site north
}

run() {
    gridrun -hosts "$(contact north)" "$@"
}

has_jobs() {
    [ "$(gridadmin jobs --config north/agent.conf --json | jq length)" = "$1" ]
}

# The site stops counting a job a moment after its user has heard of the end.
await_jobs() {
    wait_until has_jobs "$1"
}

# The start of a TLS record that promises 4 KiB of ClientHello.
HELLO='\x16\x03\x01\x10\x00\x01\x00\x0f\xfc'

# crowd COUNT idle|trickle: hold so many connections to our agent, until ./dismissed exists.
crowd() (
    local sockets=() socket i
    ulimit -n 2048 && trap '' PIPE || exit
    for ((i = 0; i < $1; i++)); do
        exec {socket}<>"/dev/tcp/${API_ADDRESS/://}" || exit
        sockets+=("$socket")
        [ "$2" = idle ] || printf %b "$HELLO" >&"$socket"
    done
    touch gathered
    until [ -e dismissed ]; do
        [ "$2" = idle ] || for socket in "${sockets[@]}"; do printf x >&"$socket"; done 2>/dev/null
        sleep 1
    done
    rm gathered dismissed
)

agent_descriptors() {
    find "/proc/$(cat north/agent.pid)/fd" -mindepth 1 | wc -l
}

has_descriptors() {
    [ "$(agent_descriptors)" = "$1" ]
}

# is_cut_off [BYTES]: the agent closes a connection that sends no more than this. The shell's own
# printf would send a line at a time, and could find it closed.
is_cut_off() (
    exec 8<>"/dev/tcp/${API_ADDRESS/://}" && env printf %b "${1:-}" >&8 || exit
    timeout 10 cat <&8 >/dev/null
    [ $? != 124 ]
)

test_expect_success 'a site starts' '
    make_identity && start_site north && API_ADDRESS=$(site_address north) &&
    no_process_left && at_rest=$(agent_descriptors)
'

for kind in idle trickle; do
    test_expect_success "a job runs while 1,000 connections $kind" '
        { crowd 1000 $kind & } && WAIT_LIMIT=60 wait_until test -e gathered &&
        gridrun --connect-timeout 60 -hosts "$(contact north)" -n 1 echo ran >out &&
        test_lines out ran &&
        test "$(agent_descriptors)" -le $((at_rest + 2 * 512)) &&
        touch dismissed && test_exits $! 0 &&
        wait_until has_descriptors $at_rest && wait_until has_no_leftovers
    '
done

test_expect_success 'the log tells of the flood in a few lines' '
    test_grep "dropped 127.0.0.1, which has 511 more .*max_strangers" north/agent.log &&
    test "$(wc -l <north/agent.log)" -lt 50
'

test_expect_success 'a connection that does not authenticate in time is closed' '
    limit handshake_timeout 1 && test_when_finished "limit handshake_timeout 20" &&
    is_cut_off && is_cut_off "$HELLO" && no_process_left
'

test_expect_success 'what is not TLS, or not HTTP/2, is turned away' '
    is_cut_off "GET / HTTP/1.0\r\n\r\n" && logged north "no TLS with 127.0.0.1" &&
    api_curl /v1/site --http1.1 >answer && test_json answer ".error | test(\"HTTP/2\")"
'

test_expect_success 'a request that is too large' '
    head -c 20M /dev/zero | tr "\0" " " >large &&
    api 413 POST /v1/jobs @large && test_grep "limit of 4" answer &&
    limit max_request 16K && test_when_finished "limit max_request 4M" &&
    api 413 POST /v1/jobs "$(shell_job "$(printf "%20000s" true)")" && test_grep "limit of 16" answer &&
    test_expect_code 125 run -n 1 echo "$(printf "%20000s" x)" 2>err && test_grep "limit of 16" err &&
    run -n 1 true
'

test_expect_success 'a request that nests without end' '
    head -c 1M /dev/zero | tr "\0" "[" >deep && api 400 POST /v1/jobs @deep
'

test_expect_success 'jobs of an account are limited, through a restart too' '
    limit max_jobs 2 && test_when_finished "limit max_jobs 1000" && await_jobs 0 &&
    api_submit "sleep 99" && first=$job && api_submit "sleep 99" &&
    api 429 POST /v1/jobs "$(shell_job true)" &&
    stop_site north && start_site north &&
    test_expect_code 125 run -n 1 true 2>err &&
    test_grep "^gridrun: site north: .*limit of 2 jobs" err && logged north "refused .*limit of 2 jobs" &&
    api_cancel && await_jobs 1 && run -n 1 true && api_cancel $first
'

test_expect_success 'of jobs that arrive together, no more than the limit get in' '
    limit max_jobs 3 && test_when_finished "limit max_jobs 1000" && await_jobs 0 &&
    for i in $(seq 12); do
        background api_curl /v1/jobs -d "$(shell_job "sleep 99")" >together.$i
    done && wait &&
    jq -r ".id // empty" together.* >admitted && test "$(wc -l <admitted)" = 3 &&
    for job in $(cat admitted); do api_cancel || return; done
'

test_expect_success 'ranks of an account are limited' '
    limit max_ranks 4 && test_when_finished "limit max_ranks 65536" && await_jobs 0 &&
    test_expect_code 125 run -n 5 true 2>err && test_grep "5 ranks there, and its limit is 4" err &&
    api_submit "sleep 99" 3 &&
    api 429 POST /v1/jobs "$(shell_job true 2)" && test_grep "has 3 ranks there" answer &&
    run -n 1 true && api_cancel && await_jobs 0 && run -n 4 true
'

test_expect_success 'connections of an account are limited, and a job alone takes none' '
    await_jobs 0 && api_submit "echo; sleep 99" &&
    limit max_connections 1 &&
    background api_curl /v1/jobs/$job/stdout -N >held && wait_until has_lines 1 held &&
    api 403 GET /v1/jobs && test_grep "limit of 1 connections" answer &&
    gridproxy init -q -limited -cert user/usercert.pem -key user/userkey.pem -out limited &&
    X509_USER_PROXY=limited api 200 GET /v1/site &&
    gridadmin cancel --config north/agent.conf $job && test_exits $! 0 &&
    wait_until api 200 GET /v1/jobs && no_process_left
'

test_done
