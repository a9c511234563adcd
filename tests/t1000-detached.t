#!/bin/bash
test_description='detached jobs: gridstat, gridattach, gridcancel, and taking a job up again'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/api.sh"

# detach [OPTION...] PROGRAM...: one rank at each site. Sets $job. An earlier job's coordinator
# would be taken for this one's.
detach() {
    no_process_left && gridrun --detach -f machines -n 2 "$@" >id && test "$(wc -l <id)" = 1 && job=$(cat id)
}

is() {
    test "$(gridstat --brief "$job")" = "$1"
}

await_ranks() {
    wait_until test -e "started.$job.0" -a -e "started.$job.1"
}

# new_proxy HOURS
new_proxy() {
    gridproxy init -q -cert user/usercert.pem -key user/userkey.pem -hours "$1"
}

coordinator() {
    list_descendants | awk '$2 == "gridrun" { print $1 }'
}

# As a reboot of the submit host would.
kill_coordinator() {
    local pid
    pid=$(coordinator) && kill -KILL "$pid" && wait_until is_gone "$pid"
}

# Kill the processes at the far end of its connections.
cut_coordinator_off() {
    local near far pids=()
    while read -r _ _ near far _; do
        pids+=("$(ss -Htnp state established src "$far" dst "$near" | grep -oP 'pid=\K[0-9]+')")
    done < <(ss -Htnp state established | grep "pid=$(coordinator),")
    [ ${#pids[@]} = 2 ] && kill -KILL "${pids[@]}"
}

# manager_of SITE: it alone has the job's output open.
manager_of() {
    local pid
    for pid in $(list_descendants | cut -d ' ' -f 1); do
        find "/proc/$pid/fd" -lname "$WORK/$1/spool/*/$job.*/output" | grep -q . && echo "$pid"
    done 2>/dev/null | grep .
}

# gateway_of MANAGER-PID: they share a socket.
gateway_of() {
    ss -Hxp | awk -v manager="pid=$1," '
        index($0, manager) { is_peer[$8] }
        match($0, /"gridrun-gateway",pid=[0-9]+/) { pid[$6] = substr($0, RSTART + 22, RLENGTH - 22) }
        END { for (socket in pid) if (socket in is_peer) { print pid[socket]; exit } }' | grep .
}

# kill_manager SITE
kill_manager() {
    local pid
    pid=$(manager_of "$1") && kill -KILL "$pid" && wait_until is_gone "$pid"
}

# has_caller PID: a connection waits for it to accept.
has_caller() {
    ss -Hxlp | grep -Eq "^u_str +LISTEN +[1-9].*pid=$1,"
}

# has_checked_in SITE
has_checked_in() {
    grep -aqs "\"name\": *\"$1\"" "$1"/spool/accounts/*/jobs/"$job".*/events
}

# site_says STATE: of the job, at the site south.
site_says() {
    [ "$(gridstat --site "$(contact south)" --json "$job" | jq -r '.[0].state')" = "$1" ]
}

test_expect_success 'two sites are up' '
    make_identity && start_site north && start_site south && machine_file 1 north south >machines &&
    cat >gated <<-END && chmod +x gated
	#!/bin/sh
	echo "before \$PMI_RANK"
	touch "$WORK/started.\$GRIDRUN_JOB.\$PMI_RANK"
	until [ -e "$WORK/go.\$GRIDRUN_JOB" ]; do sleep 0.05; done
	echo "after \$PMI_RANK" >&2
	exit \${1:-0}
	END
'

test_expect_success 'a detached job runs on, and reports its end and its output' '
    detach --name demo --report report.json ./gated 2>err && test ! -s err &&
    is running && gridstat >table && test_grep "^$job +running .* demo " table &&
    gridstat "$job" >table && test_grep "^$job +1 +south +1 +running" table &&
    touch "go.$job" && gridstat --wait "$job" && is success &&
    test_json report.json ".state == \"done\" and .job == \"$job\"" &&
    gridstat --json "$job" >json && test_json json "[.ranks[].exit_code] == [0, 0]" &&
    gridattach -l "$job" >out 2>err &&
    test_lines out "[0] before 0" "[1] before 1" && test_lines err "[0] after 0" "[1] after 1" &&
    no_process_left
'

test_expect_success 'gridattach follows live, and exits as the job did' '
    detach ./gated 3 && background gridattach "$job" >out 2>err &&
    wait_until has_lines 2 out && touch "go.$job" && test_exits $! 3 &&
    test_grep "rank . on .* exited with status 3" err &&
    is failed && test_expect_code 3 gridstat --wait "$job"
'

test_expect_success 'a running job is taken up after its coordinator is killed, even with no proxy' '
    detach --output file ./gated && wait_until has_lines 2 file && kill_coordinator &&
    X509_USER_PROXY=none is running && touch "go.$job" && gridstat --wait "$job" &&
    test_lines file "before 0" "before 1" && no_process_left
'

test_expect_success 'a job ends while the submit host is away, and its result waits at the sites' '
    detach --lease 3 ./gated 7 && await_ranks && kill_coordinator && touch "go.$job" &&
    wait_until has_no_leftovers &&
    gridstat --site "$(contact south)" --json "$job" >json && test_json json ".[0].exit_code == 7" &&
    test_expect_code 7 gridattach "$job" >out 2>err &&
    test_lines out "before 0" "before 1" && test_grep "after 1" err && no_process_left
'

test_expect_success 'a site that cannot be reached is not a success, and a cancel waits for it' '
    detach ./gated && await_ranks && wait_until eval "gridstat $job | grep -q south/work" &&
    kill_coordinator && stop_site north && stop_site south &&
    is running 2>err && test_grep "site .*cannot connect" err &&
    gridstat "$job" >table && test_grep " south .*/south/work/" table &&
    gridcancel "$job" 2>err && test_grep "as soon as it can be reached" err &&
    start_site south && start_site north &&
    test_expect_code 143 gridstat --wait "$job" && no_process_left
'

test_expect_success 'a manager that is killed fails the job with that cause' '
    detach ./gated && await_ranks && kill_manager south &&
    test_expect_code 125 gridstat --wait "$job" 2>err &&
    test_grep "site south: the job.s manager was killed" err && no_process_left
'

test_expect_success 'the site lists such a job as failed, even if nobody has taken it up' '
    detach ./gated && await_ranks && kill_coordinator && kill_manager south &&
    gridstat --site "$(contact south)" --json "$job" >json &&
    test_json json ".[0] | .state == \"failed\" and (.error | test(\"manager was killed\"))" &&
    test_expect_code 125 gridstat --wait "$job" && no_process_left
'

test_expect_success 'a question that a manager leaves unanswered is put to the next one' '
    detach --output file ./gated && wait_until has_lines 2 file && kill_coordinator &&
    manager=$(manager_of south) && gateway=$(gateway_of $manager) && kill -STOP $manager $gateway &&
    API_ADDRESS=$(site_address south) && background api_curl /v1/jobs/$job.1/output --fail >records &&
    wait_until has_caller $gateway && kill_manager south && kill -CONT $gateway &&
    test_exits $! 0 && test_grep -a "before 1" records &&
    test_expect_code 125 gridstat --wait "$job" && no_process_left
'

test_expect_success 'output that the site has lost part of is named, and the job keeps its result' '
    no_process_left &&
    job=$(gridrun --detach -hosts "$(contact south)" -n 1 sh -c "until test -e $WORK/print; do
        sleep 0.05; done; seq 100000") &&
    wait_until site_says running && kill_coordinator && touch print &&
    wait_until site_says done && kill_manager south && truncate -s 200K south/spool/accounts/*/jobs/$job.0/output &&
    gridattach "$job" >out 2>err &&
    test_grep "site south: .*gone from the site.s disk" err && is success
'

# The new coordinator hears through north that both are ready, while it still waits for south.
test_expect_success 'a job that is cancelled at the barrier, with no coordinator, never starts' '
    detach --setup "until test -e $WORK/open; do sleep 0.05; done" touch "$WORK/ran" &&
    kill_coordinator && touch open && wait_until has_checked_in north && wait_until has_checked_in south &&
    kill -STOP $(cat south/agent.pid) && gridcancel "$job" && kill -CONT $(cat south/agent.pid) &&
    test_expect_code 143 gridstat --wait "$job" && no_process_left &&
    gridstat --json "$job" >json && test_json json ".started == null" && test ! -e ran
'

test_expect_success 'a cancel is kept for a site that cannot be reached, even after a rank has failed' '
    background gridrun -v -f machines -n 2 sh -c "[ \$PMI_RANK = 1 ] || exit 3; echo \$GRIDRUN_JOB; sleep 99" \
        >out 2>err &&
    wait_until has_lines 1 out && wait_until grep -q "site north is done" err && job=$(cat out) &&
    gateway=$(gateway_of $(manager_of south)) && kill -STOP $gateway && kill -INT $! &&
    test_exits $! 3 && test_grep "site south cannot be reached; its part will be cancelled" err &&
    is running && kill -CONT $gateway && test_expect_code 3 gridstat --wait "$job" && no_process_left
'

test_expect_success 'gridcancel gives a signal and time for a checkpoint' '
    detach sh -c "trap \"sleep 1.5; echo saved; exit\" USR1; echo up; while :; do sleep 0.05; done" &&
    background gridattach "$job" >out && wait_until has_lines 2 out &&
    gridcancel --signal USR1 --grace 20 "$job" && test_exits $! 143 &&
    test_lines out up up saved saved && gridcancel "$job"
'

# The file is sparse at the site, and far too large to come before the cancel.
test_expect_success 'gridcancel stops files that are coming home, and says where they are' '
    mkdir coming && no_process_left &&
    job=$(gridrun --detach -hosts "$(contact south)" -n 1 --out huge=coming/huge truncate -s 20G huge) &&
    wait_until eval "ls -A coming | grep -q ." && gridcancel "$job" &&
    test_expect_code 143 gridstat --wait "$job" 2>err && test -z "$(ls -A coming)" &&
    rm "$(sed -n "s/.*told to stop; it is kept at the site, in //p" err)" && no_process_left
'

test_expect_success 'the files of a job that was cancelled earlier still come' '
    detach --out "made=made-%s" sh -c "seq 3000000 >made; exec $WORK/gated" && await_ranks &&
    gridcancel "$job" && test_expect_code 143 gridstat --wait "$job" &&
    has_lines 3000000 made-north && has_lines 3000000 made-south
'

test_expect_success 'a job in the foreground can be listed, attached to and cancelled' '
    background gridrun -f machines -n 2 --name foreground ./gated >out 2>err && wait_until has_lines 2 out &&
    job=$(gridstat --json | jq -r ".[] | select(.name == \"foreground\") | .job") &&
    gridcancel "$job" && test_exits $! 143 &&
    test_expect_code 143 gridattach "$job" >again && test_lines again "before 0" "before 1"
'

test_expect_success 'gridproxy renew gives every rank a longer proxy' '
    new_proxy 1 &&
    detach sh -c "! gridproxy info -exists -hours 2 || exit 9; echo short
        until gridproxy info -exists -hours 2; do sleep 0.05; done; gridproxy info -type" &&
    background gridattach "$job" >out && wait_until has_lines 2 out &&
    new_proxy 5 && gridproxy renew "$job" >said && test_grep "valid until .* 2 of 2 sites" said &&
    test_exits $! 0 && test "$(grep -c limited out)" = 2 &&
    test_expect_code 1 gridproxy renew "$job" 2>err && test_grep "^gridproxy: job $job has ended" err
'

# Only root can see whose sockets an agent's processes hold.
test_expect_success ROOT 'a coordinator that connects again does not bring the old proxy back' '
    new_proxy 1 && rm -f turn.* &&
    detach --output file sh -c "for turn in 1 2 3; do
        echo \$turn; until test -e $WORK/turn.\$turn; do sleep 0.05; done; done
        gridproxy info -exists -hours 2" &&
    wait_until has_lines 2 file && new_proxy 5 && gridproxy renew "$job" && cut_coordinator_off &&
    touch turn.1 && wait_until has_lines 4 file && touch turn.2 && wait_until has_lines 6 file &&
    touch turn.3 && gridstat --wait "$job"
'

test_expect_success 'it names a site that it cannot reach, and still renews the others' '
    detach ./gated && await_ranks && stop_site north && test_expect_code 1 gridproxy renew "$job" >said 2>err &&
    start_site north && test_grep "site .*cannot connect" err && test_grep "1 of 2 sites" said &&
    touch "go.$job" && gridstat --wait "$job"
'

test_expect_success 'a detached local job keeps its output after its sites have gone' '
    job=$(gridrun --detach --local=2 -n 2 echo hello) && gridstat --wait "$job" && no_process_left &&
    gridattach "$job" >out && test_lines out hello hello && test -z "$(ls "$TMPDIR")"
'

test_expect_success 'a job that a site refuses gets no id' '
    test_expect_code 125 gridrun --detach -hosts "$(contact north)-none" -n 1 true >out 2>err &&
    test ! -s out && test_grep "no service" err
'

test_expect_success 'an unknown job is an error in every command' '
    for command in gridstat "gridstat --brief" gridattach gridcancel; do
        test_expect_code 125 $command ../../jobs 2>err && test_grep "no job" err || return
    done
'

test_expect_success 'a record of a later format is refused by its number' '
    job=$(gridstat --json | jq -r ".[0].job") && status=$XDG_STATE_HOME/gridrun/jobs/$job/status.json &&
    sed -i "s/\"version\": 1/\"version\": 9/" "$status" &&
    test_expect_code 125 gridstat "$job" 2>err && test_grep "format 9" err
'

test_done
