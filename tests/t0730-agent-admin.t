#!/bin/bash
test_description='running a site: checking, reloading, listing, draining, cancelling and tidying'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/api.sh"

grep -qs '^0*1 .* lo$' /proc/net/if_inet6 && test_set_prereq IPV6

admin() {
    gridadmin "$1" --config north/agent.conf "${@:2}"
}

# start_pair: a job at both sites, whose ranks wait for ./proceed. Sets $id and $launcher.
start_pair() {
    rm -f proceed
    background gridrun -hosts "$(contact north),$(contact south)" --report report.json -n 2 --name $'a\e[1mpair' sh -c \
        "echo \$GRIDRUN_JOB; until test -e $WORK/proceed; do sleep 0.05; done" >pair 2>pair.err
    launcher=$!
    wait_until has_lines 2 pair && id=$(head -n 1 pair)
}

# check_says SECTION KEY VALUE PATTERN: with this setting, --check fails and names its line.
check_says() {
    cp draft/good.conf draft/agent.conf && site_set draft "$1" "$2" "$3" &&
        test_expect_code 125 gridagent --config draft/agent.conf --check 2>err &&
        test_grep "draft/agent.conf:$(grep -n "^$2 =" draft/agent.conf | cut -d : -f 1): .*$4" err
}

job_folder() {
    echo "north/spool/accounts/$(id -un)/jobs/$1"
}

# kill_keepers JOB: its manager, and the agent's process above that, die as in a crash.
kill_keepers() {
    local pids
    pids=$(list_leftovers | awk '$2 ~ /gridagent$/ { print $1 }')
    # shellcheck disable=SC2086
    kill_together $pids
}

test_expect_success '--check passes a sound site, and changes nothing' '
    make_identity && make_site draft && cp draft/agent.conf draft/good.conf &&
    gridagent --config draft/agent.conf --check 2>err && test_grep "is in order" err &&
    test ! -e draft/spool
'

test_expect_success '--check names the file, the line and the fix' '
    check_says site colour blue "not a key of this section, which has name, listen" &&
    check_says site keep soon "keep: .*soon" &&
    check_says site max_jobs 0 "max_jobs: " &&
    check_says site max_request 1G "from 16.* to 4" &&
    check_says site trust absent "absent.*create it" &&
    check_says site key hostcert.pem "hostcert.pem" &&
    check_says site listen 192.0.2.1:2119 "name one of this machine" &&
    check_says jobmanager backend condor "condor.*fork" &&
    check_says jobmanager backend ssh "nodes"
'

test_expect_success '--check reads the grid-mapfile and the trust folder too' '
    cp draft/good.conf draft/agent.conf &&
    echo "\"/O=Test/CN=Unclosed account" >>draft/grid-mapfile &&
    gridadmin ca other --subject "/O=Other/CN=Other CA" && cp other/certificates/*.0 draft/certificates/ &&
    test_expect_code 125 gridagent --config draft/agent.conf --check 2>err &&
    test_grep "draft/grid-mapfile:2: .*; " err &&
    test_grep "draft/certificates/$(basename other/certificates/*.0 .0).signing_policy" err
'

test_expect_success 'the log has a line for each authentication, submission, start and end' '
    start_site north && start_site south && API_ADDRESS=$(site_address north) &&
    test_expect_code 3 gridrun -hosts "$(contact north)" -n 2 sh -c "echo \$GRIDRUN_JOB; exit 3" >out &&
    id=$(head -n 1 out) && logged north "job $id.0 ended" &&
    grep -E "^[0-9T:.-]+Z gridagent: (authenticated|job) " north/agent.log | cut -d " " -f 3- >lines &&
    test "$(wc -l <lines)" = 4 &&
    test_grep "^job $id.0 submitted: account $(id -un), ranks 2, subject \"$USER_SUBJECT\"$" lines &&
    test_grep "^job $id.0 started: account $(id -un)$" lines &&
    test_grep "^job $id.0 ended: account $(id -un), seconds [0-9.]+, status 3: " lines
'

test_expect_success 'a job runs on through a reload, a faulty reload and a restart' '
    start_pair &&
    site_set north environment COLOUR blue && reload_site north &&
    gridrun -hosts "$(contact north)" -n 1 printenv COLOUR >out && test_lines out blue &&
    cp north/agent.conf good.conf && site_set north site keep soon && kill -HUP $(cat north/agent.pid) &&
    logged north "agent.conf:[0-9]+: keep: .*old settings stay" && cp good.conf north/agent.conf &&
    site_set north site spool elsewhere && kill -HUP $(cat north/agent.pid) &&
    logged north "new spool needs a restart" && cp good.conf north/agent.conf &&
    stop_site north && stop_site south KILL && start_site north && start_site south &&
    job_is running $id.0 && touch proceed && test_exits $launcher 0
'

test_expect_success 'gridadmin jobs lists those that have not ended' '
    no_process_left && start_pair && api_start "sleep 99" 3 &&
    logged north "job $id.0 started" && logged north "job $job started" &&
    admin jobs >table && test "$(wc -l <table)" = 3 &&
    test_grep "^$id.0 +$(id -un) +running +1 +20[0-9T:-]+Z  a\?\[1mpair +sh +$(hostname) +$USER_SUBJECT$" table &&
    admin jobs --json >jobs.json &&
    test_json jobs.json "map([.id, .ranks]) == [[\"$id.0\", 1], [\"$job\", 3]]"
'

test_expect_success 'too long a reason to drain is refused with only the advice that applies' '
    test_expect_code 1 admin drain --reason "$(printf %0600d 0)" 2>err &&
    test_grep "; shorten it$" err
'

test_expect_success 'a drained site refuses new jobs with the reason, until it is resumed' '
    admin drain --reason "new disks until noon" && stop_site north && start_site north &&
    test_expect_code 125 gridrun -hosts "$(contact north)" -n 1 true 2>err &&
    test_grep "^gridrun: site north: it is drained.*new disks until noon" err &&
    api 200 GET /v1/site && test_json answer ".drained | test(\"new disks\")" &&
    job_is running && admin jobs 2>err && test_grep drained err &&
    admin resume && admin resume && gridrun -hosts "$(contact north)" -n 1 true &&
    api 200 GET /v1/site && test_json answer ".drained == null"
'

test_expect_success 'gridadmin cancel ends a job at all its sites' '
    admin cancel $id && test_exits $launcher 143 &&
    test_grep "site north: .*cancelled at the site" pair.err &&
    test_json report.json ".reason == \"cancelled\"" &&
    job_is running && admin cancel $job && job_is failed &&
    admin jobs >table && test "$(wc -l <table)" = 1 && no_process_left &&
    test_expect_code 1 admin cancel $job 2>err && test_grep "no job $job" err
'

test_expect_success 'gridadmin jobs --all lists those that have ended, with their statuses' '
    admin jobs --all >table && test_grep "^$id.0 +$(id -un) +failed:143 .*pair +sh " table &&
    admin jobs --all --json >jobs.json &&
    test_json jobs.json "map(.exit_code)[:3] == [3, 0, 0] and .[2].state == \"done\" and .[2].program == \"printenv\"
        and all(.ended >= .submitted and .nodes == [\"$(hostname)\"])"
'

test_expect_success 'the record of those has a bound, and survives a torn line' '
    ended=north/spool/ledger/$(id -un)/ended && count=$(jq length jobs.json) &&
    printf "\n{\"job\": %1100000s" "" >>"$ended" &&
    api_submit true && logged north "job $job ended" && test ! -e "$ended" &&
    api_submit true && logged north "job $job ended" &&
    admin jobs --all --json >jobs.json && test_json jobs.json "length == $count + 2"
'

test_expect_success 'what a crash leaves in the spool is cleared when the agent starts' '
    api_submit "sleep 99" && logged north "job $job started" && kill_keepers && no_process_left &&
    test -S north/spool/registry/$job &&
    admin jobs >table && test "$(wc -l <table)" = 1 &&
    stop_site north && start_site north && logged north "job $job ended: .*its manager is gone" &&
    wait_until test ! -e north/spool/registry/$job && job_is failed &&
    admin jobs --all >table && test_grep "^$job .* failed:125 " table
'

test_expect_success 'ended jobs are removed after "keep", and later if nobody has fetched them' '
    fetched=$(gridrun -hosts "$(contact north)" -n 1 printenv GRIDRUN_JOB).0 &&
    api_submit true && unfetched=$job && api_submit true && ancient=$job &&
    api_submit true && recent=$job && no_process_left &&
    api_start "sleep 99" &&
    mkdir precious && touch precious/file && ln -s "$WORK/precious" $(job_folder $fetched)/link &&
    touch -d "15 days ago" $(job_folder $fetched) $(job_folder $unfetched) &&
    touch -d "57 days ago" $(job_folder $ancient) $(job_folder $job) &&
    reload_site north &&
    wait_until test ! -e $(job_folder $fetched) && wait_until test ! -e $(job_folder $ancient) &&
    job_is running && api_cancel && no_process_left &&
    job_is done $unfetched && job_is done $recent && test -e precious/file &&
    api 404 GET /v1/jobs/$fetched
'

test_expect_success 'that goes on by itself' '
    site_set north site keep 1 && site_set north site keep_unfetched 1 && reload_site north &&
    api_submit true && wait_until test ! -e $(job_folder $job) && stop_site north
'

test_expect_success IPV6 'an MPI job spans a site on IPv6 and one on IPv4' '
    make_site six ::1 && site_set six site listen "[::1]:0" &&
    start_daemon six/agent gridagent --config six/agent.conf && logged six "listening on \[::1\]:" &&
    six=$(sed -n "s/.*listening on //p" six/agent.log) && build_program hello &&
    gridrun -hosts "gridrun://$six/jobmanager,$(contact south)" -n 2 ./hello >out &&
    test_lines out "rank 0 of 2 at six, sum 1" "rank 1 of 2 at south, sum 1" &&
    logged six "authenticated ::1: " && API_ADDRESS=$six api 200 GET /v1/site
'

test_done
