#!/bin/bash
test_description='gridstat and gridattach change no job, and the copy of the output has a bound'
test_time_limit=400
. "$(dirname "$0")/lib/submit_host.sh"
. "$SOURCE_DIR/tests/lib/releases.sh"
has_history && test_set_prereq HISTORY
WAIT_LIMIT=120

# at_north [OPTION...] PROGRAM...: one rank, with gridrun in the background as $front.
at_north() {
    new_job && background gridrun -hosts "$(contact north)" -n 1 "$@" && front=$! && await_ranks 1
}

test_expect_success 'two sites are up' '
    start_sites
'

test_expect_success 'a gridattach that is not reading does not hold the ranks up' '
    at_north ./gated "head -c 100M /dev/zero" >/dev/null &&
    background gridattach "$job" >out && attached=$! && wait_until has_lines 1 out &&
    kill -STOP $attached && touch go && test_exits $front 0 &&
    kill -CONT $attached && test_exits $attached 0 && test "$(wc -c <out)" = $((100 * 1048576 + 17))
'

test_expect_success 'output that has left the spool does not end a job that is taken up' '
    at_north --lease 3 ./gated "head -c 1150M /dev/zero; touch $WORK/printed
        until test -e $WORK/end; do sleep 0.05; done" >/dev/null &&
    touch go && wait_until test -e printed && crash $front && is running &&
    touch end && gridstat --wait "$job" && site_says north ".state == \"done\""
'

test_expect_success 'gridattach says what is gone and prints the rest, after the manager has left too' '
    no_process_left && gridattach "$job" 2>err | tail -c 8 >out && test_lines out "after 0" &&
    test_grep "MiB of output were dropped" err && is success &&
    no_process_left && rm north/spool/accounts/*/jobs/$job.0/output
'

test_expect_success 'the copy of a detached job has a bound, and the site fills the gap' '
    seq 9000000 >numbers && for i in 1 2 3 4; do cat numbers; done | cksum >expected &&
    job=$(gridrun --detach -hosts "$(contact north)" -n 1 cat "$WORK"/numbers{,,,}) &&
    gridstat --wait "$job" && test "$(du -sm "$XDG_STATE_HOME/gridrun/jobs/$job" | cut -f 1)" -le 200 &&
    gridattach "$job" 2>err | cksum | cmp - expected && test_must_be_empty err
'

test_expect_success 'without the site, gridattach gives the start and the end, and says what is not there' '
    X509_USER_PROXY=none gridattach "$job" >out 2>err && test_grep "MiB of output were dropped" err &&
    cmp -n 60M out numbers && cmp <(tail -c 60M out) <(tail -c 60M numbers) && rm out
'

test_expect_success '--output is stored once, and gridattach prints it' '
    detach --output file ./gated "seq 500000; echo aside >&2" && touch go &&
    gridattach "$job" >out 2>err && cmp out file && test_lines err aside aside &&
    has_lines 1000004 file && test "$(du -sk "$record" | cut -f 1)" -lt 200
'

test_expect_success 'taking a job up goes on with --output, and splits no line' '
    for start in detach foreground; do
        front= && rm -f end &&
        $start -l --output file --error file ./gated "printf half; sleep 0.2; echo mark >&2
            until test -e $WORK/end; do sleep 0.05; done" &&
        touch go && wait_until has_lines 4 file && crash $front && echo mine >>file && touch end &&
        gridstat --wait "$job" &&
        test_lines file mine "[0] "{"before 0",mark,"halfafter 0"} "[1] "{"before 1",mark,"halfafter 1"} ||
            return
    done
'

# As after a loss of power: the record says more than the file has.
test_expect_success 'a file that has lost its end gets it again' '
    rm -f end && detach --output file ./gated "for i in 1 2 3; do echo line \$i; sleep 0.1; done
        until test -e $WORK/end; do sleep 0.05; done" && touch go && wait_until has_lines 8 file &&
    crash && truncate -s 18 file && touch end && gridstat --wait "$job" &&
    sort -u file >lines && test_lines lines {before,after}\ {0,1} line\ {1,2,3} &&
    test "$(grep -c line file)" = 6
'

test_expect_success HISTORY 'a file that a record of format 1 left within an append goes on too' '
    install_release 6088a20 "$WORK/old" && make_site east && make_site west &&
    PATH=$WORK/old/gridrun/sbin:$PATH start_site east && PATH=$WORK/old/gridrun/sbin:$PATH start_site west &&
    machine_file 1 east west >old-machines && test_when_finished "stop_site east && stop_site west" &&
    for option in --detach --quiet; do
        new_job && echo mine >log &&
        PATH=$WORK/old/gridrun/bin:$PATH background gridrun $option --stdin none -f old-machines \
            "&(count=2)(executable=\$(HERE)/gated)(stdout=\$(HERE)/log)" && front=$! &&
        await_ranks 2 && wait_until has_lines 3 log &&
        if test $option = --detach; then wait $front && crash; else crash $front; fi &&
        truncate -s -3 log && touch go && gridstat --wait "$job" &&
        test_lines log mine {before,after}\ {0,1} || return
    done
'

test_expect_success 'a file that cannot be written is not left behind by a flood' '
    rm -f file end && new_job && background gridrun -hosts "$(contact north)" -n 1 --error file \
        ./gated "echo precious >&2; head -c 1200M /dev/zero" >/dev/null 2>err && front=$! &&
    await_ranks 1 && prlimit --pid $(coordinators) --fsize=4: && touch go &&
    test_exits $front 125 && test_grep "file: File too large" err && test_grep "gridattach prints" err &&
    gridstat --wait "$job" && test_lines file precious &&
    no_process_left && rm north/spool/accounts/*/jobs/$job.0/output
'

test_expect_success 'a job whose stdin was cut short goes on' '
    mkfifo feed && exec 8<>feed && echo one >&8 &&
    foreground sh -c "test \$PMI_RANK = 1 || read line; exec $WORK/gated" <feed >out &&
    crash $front && is running 2>err && test_grep "stdin was cut short" err &&
    touch go && gridstat --wait "$job" 2>err && test_must_be_empty err
'

test_expect_success 'but its rank never takes a part of stdin, or none, for the whole' '
    foreground ./gated "test \$PMI_RANK = 1 || { timeout 1 cat; exit; }" <feed >out &&
    crash $front && is running && touch go && test_expect_code 124 gridstat --wait "$job"
'

test_expect_success 'a stdin that had been sent whole still ends' '
    seq 1000 >input && foreground --output out ./gated "wc -l" <input &&
    wait_until grep -q "\"stdin\"" "$record/events" && crash $front &&
    is running 2>err && test_must_be_empty err &&
    touch go && gridstat --wait "$job" && test_lines out {before,after}\ {0,1} 1000 0
'

test_expect_success 'if the coordinator alone is killed, the job goes on' '
    foreground --output out ./gated 2>err && crash && test_exits $front 125 &&
    test_grep "coordinator ended with SIGKILL.*, but the job goes on.*gridattach $job" err &&
    touch go && gridstat --wait "$job" && test_lines out {before,after}\ {0,1}
'

test_expect_success "another user's proxy does no harm" '
    make_user other ca "/O=Test/CN=Other User" &&
    gridadmin map --config north/agent.conf "/O=Test/CN=Other User" "$(id -un)" &&
    detach ./gated && crash && X509_USER_PROXY=$WORK/other/proxy.pem is running &&
    touch go && gridstat --wait "$job"
'

# The coordinator hears of the failure from south, whose manager stays, and cannot reach north.
test_expect_success 'nor does a missing proxy close a failed job without its output' '
    detach ./gated "kill -KILL \$\$" && crash && touch go && wait_until site_says north .ended &&
    wait_until site_says south .ended && stop_site north &&
    test_expect_code 125 env X509_USER_PROXY=none gridstat --wait "$job" 2>err &&
    test_grep "cannot be followed.*proxy" err && start_site north &&
    test_expect_code 137 gridstat --wait "$job" 2>err && ! grep missing err
'

test_expect_success 'nor does a broken sites.conf' '
    mkdir -p "$XDG_CONFIG_HOME/gridrun" && conf=$XDG_CONFIG_HOME/gridrun/sites.conf &&
    printf "[up]\ncontact = %s\n" "$(contact north)" >"$conf" && new_job &&
    gridrun --detach -hosts up -n 1 ./gated && await_ranks 1 && crash &&
    echo nonsense >>"$conf" && is running 2>err && test_grep sites.conf err &&
    sed -i /nonsense/d "$conf" && touch go && gridstat --wait "$job"
'

test_expect_success 'nor a folder for --output that has gone' '
    mkdir folder && detach --output folder/out ./gated && crash && mv folder away &&
    is running 2>err && test_grep "folder/out: No such file" err &&
    mv away folder && touch go && gridstat --wait "$job" && test_lines folder/out {before,after}\ {0,1}
'

test_expect_success 'nor killing the command that took the job up' '
    for signal in INT TERM HUP KILL; do
        detach ./gated && crash && background env --default-signal setsid gridattach "$job" >out &&
        wait_until has_lines 2 out && kill -$signal -- -$! && wait_until is_gone $! &&
        touch go && gridstat --wait "$job" || return
    done && no_process_left
'

test_done
