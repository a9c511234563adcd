#!/bin/bash
test_description='a job ends everywhere when gridrun is stopped'
. "$(dirname "$0")/lib/harness.sh"

# start_job GRIDRUN-ARGUMENT...: two ranks that each print a line, in a process group like a
# terminal's. Sets $job.
start_job() {
    rm -f report.json
    background env --default-signal setsid gridrun --report report.json -n 2 "$@" >out 2>err
    job=$!
    wait_until has_lines 2 out
}

was_cancelled() {
    test_json report.json "[.state, .exit_code, .reason] == [\"failed\", $1, \"cancelled\"]"
}

test_expect_success 'two personal agents start' '
    make_identity && start_site north && start_site south &&
    machine_file 1 north south >sites &&
    build_program one-rank-ends
'

for where in '-f sites' --local=2; do
    test_expect_success "$where: Ctrl-C gives 130 and leaves nothing" '
        start_job $where ./one-rank-ends 0 never &&
        kill -INT -- -$job && test_exits $job 130 && was_cancelled 130 &&
        no_process_left
    '

    test_expect_success "$where: SIGTERM gives 143 and leaves nothing" '
        start_job $where ./one-rank-ends 0 never &&
        kill -TERM $job && test_exits $job 143 && was_cancelled 143 &&
        no_process_left
    '

    test_expect_success "$where: SIGKILL leaves nothing, and still a report" '
        start_job $where ./one-rank-ends 0 never &&
        kill -KILL -- -$job && test_exits $job 137 &&
        no_process_left &&
        test_json report.json ".reason == \"cancelled\""
    '
done

test_expect_success 'ranks that ignore signals end too, with their children' '
    start_job -f sites sh -c "trap \"\" HUP INT TERM; setsid sleep 99 & echo waiting; sleep 99" &&
    kill -INT $job && test_exits $job 130 &&
    no_process_left
'

test_expect_success 'a flood of output does not hold up Ctrl-C' '
    start_job -f sites sh -c "echo waiting; exec yes" &&
    kill -INT $job && test_exits $job 130 &&
    no_process_left
'

test_expect_success 'Ctrl-C is answered at once, and the last words of the ranks are shown' '
    start_job -f sites sh -c "trap \"sleep 0.6; echo bye; exit\" TERM; echo waiting; sleep 99 & wait" &&
    kill -INT $job && test_exits $job 130 && test_lines out waiting waiting bye bye &&
    test_lines err "gridrun: ending the job; press Ctrl-C again not to wait for that" \
        "gridrun: the job was interrupted" && no_process_left
'

# The reader takes nothing until the job has ended, so the backlog cannot have been printed by then.
test_expect_success 'a backlog of output is not waited for, and gridattach has it' '
    rm -f report.json && mkfifo slow && exec 8<>slow &&
    background env --default-signal setsid gridrun --report report.json -hosts "$(contact north)" -n 1 \
        sh -c "seq 500000; touch $WORK/printed; sleep 99" >slow 2>err 8>&- && job=$! &&
    wait_until test -e printed && kill -INT $job && wait_until test -s report.json && was_cancelled 130 &&
    background cat slow >out && test_exits $job 130 && kill $! && exec 8>&- &&
    id=$(jq -r .job report.json) && test_grep "the rest of its output is not shown; .gridattach $id" err &&
    test_expect_code 130 gridattach $id >all && seq 500000 | cmp - all && no_process_left
'

test_expect_success 'no credential or local site is left on disk' '
    ! grep -rl "PRIVATE KEY" {north,south}/spool &&
    ls -A "$TMPDIR" >left && test_must_be_empty left
'

test_expect_success 'a job outlives its agent' '
    start_job -f sites sh -c "echo waiting; until test -e $WORK/go; do sleep 0.02; done" &&
    stop_site north && touch go && test_exits $job 0 &&
    no_process_left
'

test_done
