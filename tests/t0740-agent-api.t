#!/bin/bash
test_description='curl can submit, query, read and cancel jobs'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/api.sh"

# bad_job PATTERN BODY
bad_job() {
    api 400 POST /v1/jobs "$2" && test_grep "$1" answer
}

test_expect_success 'a site describes itself' '
    make_identity && make_site north && site_set north jobmanager-other backend fork &&
    start_site north && API_ADDRESS=$(site_address north) &&
    api 200 GET /v1/site &&
    test_json answer ".name == \"north\" and .account == \"$(id -un)\" and .version and .time" &&
    test_json answer ".services == [\"jobmanager\", \"jobmanager-other\"]"
'

test_expect_success 'the example in docs/api.md works' '
    sed -n "/^\`\`\`sh/,/^\`\`\`/ { /^\`/d; s/north.example.org:2119/$API_ADDRESS/; p }" \
        "$SOURCE_DIR/docs/api.md" >example.sh &&
    no_proxy="*" bash -e example.sh >out &&
    test_grep -x "rank 1 of 2" out && test_grep -x done out && no_process_left
'

test_expect_success 'stdout and stderr come apart, byte for byte, and the status is in the record' '
    head -c 9M /dev/urandom >bytes &&
    api_submit "cat; cat $WORK/bytes; echo oops >&2; exit 3" &&
    api 200 GET /v1/jobs/$job/stdout && cmp bytes answer &&
    job_is failed && test_json answer ".exit_code == 3 and .reason == \"exit\" and .ended" &&
    no_process_left &&
    api 200 GET /v1/jobs/$job/stderr && test_lines answer oops
'

test_expect_success 'several sub-jobs make one MPI world' '
    build_program hello &&
    api 200 POST /v1/jobs "{\"name\": \"pair\", \"service\": \"jobmanager-other\", \"subjobs\": [
        {\"executable\": \"$WORK/hello\", \"count\": 2, \"environment\": [\"UCX_NET_DEVICES=lo\"]},
        {\"executable\": \"$WORK/hello\", \"environment\": [\"UCX_NET_DEVICES=lo\"]}]}" &&
    job=$(jq -r .id answer) && api 200 GET /v1/jobs/$job/stdout &&
    test_lines answer "rank "{0,1,2}" of 3 at north, sum 3" &&
    api 200 GET /v1/jobs &&
    test_json answer ".jobs[] | select(.id == \"$job\") | .name == \"pair\" and .state == \"done\""
'

test_expect_success 'a running job can be read so far, and cancelled' '
    api_submit "echo begun; sleep 99" &&
    background api_curl /v1/jobs/$job/stdout -N >live && wait_until has_lines 1 live &&
    api 200 GET "/v1/jobs/$job/stdout?now=1" && test_lines answer begun &&
    api_cancel && test_json answer ".reason == \"cancelled\" and .exit_code == 143" &&
    test_exits $! 0 && no_process_left && api 200 DELETE /v1/jobs/$job
'

test_expect_success 'a reader that hangs up leaves the job alone' '
    api_start "sleep 99" && test_expect_code 28 api_curl /v1/jobs/$job/stdout --max-time 0.5 &&
    job_is running && api_cancel && no_process_left
'

test_expect_success 'a time limit, and a missing program, are in the record' '
    api 200 POST /v1/jobs "$(shell_job "sleep 99" | jq ".timeout = 0.2")" && job=$(jq -r .id answer) &&
    wait_until job_is failed && test_json answer ".exit_code == 124" &&
    api 200 POST /v1/jobs "{\"subjobs\": [{\"executable\": \"absent\"}]}" && job=$(jq -r .id answer) &&
    wait_until job_is failed && test_json answer ".exit_code == 127 and (.error | test(\"absent\"))"
'

test_expect_success 'a faulty job is refused, with the reason' '
    bad_job "not JSON" "count=1" && bad_job subjobs "{}" && bad_job malformed "[]" &&
    bad_job "from 1 to" "{\"subjobs\": []}" && bad_job "sub-job 0: .*object" "{\"subjobs\": [1]}" &&
    bad_job executable "{\"subjobs\": [{}]}" &&
    bad_job colour "$(shell_job true | jq ".colour = 1")" &&
    bad_job colour "$(shell_job true | jq ".subjobs[0].colour = 1")" &&
    bad_job count "$(shell_job true -1)" &&
    bad_job "time limit" "$(shell_job true | jq ".timeout = -1")" &&
    bad_job "no service.*jobmanager-other" "$(shell_job true | jq ".service = \"pbs\"")" &&
    bad_job "only gridrun" "$(shell_job true | jq ".subjobs[0].stdin = {place: \"submit\"}")" &&
    api 404 GET /v1/nothing && api 404 GET /v1/jobs/abcdefghij.0/stdout && no_process_left
'

test_expect_success 'a job can be asked about at every moment of its life' '
    for round in $(seq 5); do
        api_submit true && api_curl "/v1/jobs/$job?[1-40]" --no-globoff >states &&
        jq -se "length == 40 and all(.state)" states >/dev/null || return
    done
'

test_done
