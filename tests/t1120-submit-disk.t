#!/bin/bash
test_description='a full or damaged disk on the submit host ends no job, and hides no loss'
. "$(dirname "$0")/lib/submit_host.sh"
skip_all_unless_root

# fill FOLDER: bounded, and only ever a small file system.
fill() {
    test "$(stat -f -c %T "$1")" = tmpfs && ! head -c 20M /dev/zero 2>/dev/null >>"$1/filler"
}

# is_whole FILE: it has all that "./gated 'seq 50000'" prints, once.
is_whole() {
    { seq 50000 && seq 50000 && printf '%s\n' {before,after}\ {0,1}; } | sort | cmp - <(sort "$1")
}

warns() {
    gridstat "$job" 2>&1 | grep -q "$1"
}

test_expect_success 'two sites are up, and the records and "small" are on small disks' '
    start_sites && mkdir -p small "$XDG_STATE_HOME" &&
    mount -t tmpfs -o size=8m tmpfs small && at_exit "umount -l $WORK/small" &&
    mount -t tmpfs -o size=8m tmpfs "$XDG_STATE_HOME" && at_exit "umount -l $XDG_STATE_HOME"
'

test_expect_success 'a job succeeds while the disk of its record is full, and its output waits' '
    detach ./gated "seq 50000" && fill "$XDG_STATE_HOME" && touch go &&
    gridstat --wait "$job" 2>err && test_grep "No space left.*gridstat $job" err &&
    is success && gridstat --json "$job" >json && test_json json ".state == \"done\"" &&
    gridattach "$job" >out && is_whole out && site_says north ".collected | not"
'

test_expect_success 'and comes home once there is room' '
    rm "$XDG_STATE_HOME/filler" && gridstat --wait "$job" 2>err && test_must_be_empty err &&
    no_process_left && site_says north .collected &&
    X509_USER_PROXY=none gridattach "$job" >out && is_whole out &&
    gridstat --json "$job" >json && test_json json "[.ranks[].exit_code] == [0, 0]"
'

test_expect_success 'a running job says what is held up, and catches up by itself' '
    detach --output small/out ./gated "seq 50000; until test -e $WORK/end; do sleep 0.05; done" &&
    fill small && touch go && wait_until warns "small/out: No space left" && is running &&
    rm small/filler && wait_until has_lines 100002 small/out && touch end &&
    gridstat --wait "$job" 2>err && test_must_be_empty err && is_whole small/out
'

test_expect_success 'a job can be taken up on a full disk, and cancelled' '
    detach ./gated && crash && fill "$XDG_STATE_HOME" && is running && gridcancel "$job" &&
    test_expect_code 143 gridstat --wait "$job" && is failed &&
    rm "$XDG_STATE_HOME/filler" && is failed && no_process_left
'

test_expect_success 'in the foreground, --output and --report are completed later' '
    foreground --output small/out --report small/report ./gated "seq 50000; echo aside >&2" 2>err &&
    fill small && touch go && test_exits $front 0 && test "$(grep -c aside err)" = 2 &&
    test_grep "small/out: No space left.*gridstat $job" err && test_grep "small/report: No space" err &&
    is success && rm small/filler && is success 2>err && test_must_be_empty err &&
    is_whole small/out && test_json small/report ".state == \"done\" and (.ranks | length) == 2" &&
    no_process_left
'

test_expect_success 'so is a file that the job names, even after the managers have left' '
    new_job && gridrun --detach --lease 3 -f machines "&(count=2)(executable=\$(HERE)/gated)
        (arguments=\"seq 50000\")(stdout=\$(HERE)/small/log)" && await_ranks 2 &&
    fill small && touch go && gridstat --wait "$job" && no_process_left && rm small/filler &&
    X509_USER_PROXY=none is success 2>err && test_grep "small/log: No space left" err &&
    is success && is_whole small/log && no_process_left
'

test_expect_success 'an output file that finds no room is no success until it has come' '
    detach --report report --out "made=small/made-%s" --out "note=note-%s" \
        ./gated "seq 50000 >made; echo text >note" && fill small && touch go &&
    test_expect_code 125 gridstat --wait "$job" 2>err && test_grep "No space left.*kept at the site" err &&
    is failed && test_json report ".state == \"done\" and (.missing | length) == 2" &&
    echo mine >note-north && rm note-south small/filler &&
    gridstat --wait "$job" 2>err && test_must_be_empty err && is success &&
    seq 50000 | cmp - small/made-north && cmp small/made-{north,south} &&
    test_lines note-north mine && test ! -e note-south && test_json report ".missing == []" &&
    no_process_left && test -z "$(find {north,south}/work -name made)"
'

test_expect_success 'and fails the job if its name has been taken meanwhile' '
    rm small/made-* && foreground --out "made=small/made-%s" ./gated "seq 50000 >made" >out 2>err &&
    fill small && touch go && test_exits $front 125 && rm small/filler && echo mine >small/made-north &&
    test_expect_code 125 gridstat --wait "$job" && is failed &&
    test_lines small/made-north mine && cmp small/made-north.from-north small/made-south
'

test_expect_success 'stdout that fills its disk for a time loses nothing' '
    rm small/* end &&
    foreground ./gated "seq 50000; echo printed >&2; until test -e $WORK/end; do sleep 0.05; done" \
        >small/out 2>err &&
    fill small && touch go && wait_until has_lines 2 err && rm small/filler &&
    wait_until has_lines 100002 small/out && touch end && test_exits $front 0 && is_whole small/out
'

test_expect_success 'if it stays full, the job still succeeds, and gridrun says where the output is' '
    foreground ./gated "seq 50000" >/dev/full 2>err && touch go && test_exits $front 125 &&
    test_grep "No space left.*ended with status 0.*gridattach $job" err && is success &&
    gridattach "$job" >out && is_whole out
'

test_expect_success 'a record that turns read-only still gets the result' '
    detach --lease 3 ./gated && mount -o bind,ro "$record" "$record" && touch go &&
    gridstat --wait "$job" 2>err && test_grep "Read-only" err &&
    umount -l "$record" && is success 2>err && test_must_be_empty err && no_process_left
'

test_expect_success 'with no coordinator either, the sites are asked' '
    detach --lease 3 ./gated "exit 7" && crash && mount -o bind,ro "$record" "$record" &&
    is running 2>err && test_grep "Read-only" err && touch go && no_process_left &&
    is failed && test_expect_code 7 gridattach "$job" >out && test_lines out "before 0" "before 1" &&
    umount -l "$record" && test_expect_code 7 gridstat --wait "$job" && no_process_left
'

test_expect_success 'a job whose record is removed runs on, and its sites keep the result' '
    detach --lease 3 --output out ./gated && rm -r "$record" && touch go && no_process_left &&
    test_lines out {before,after}\ {0,1} && site_says north ".state == \"done\" and (.collected | not)" &&
    test_expect_code 125 gridstat "$job" 2>err && test_grep "gridstat --site" err
'

test_expect_success 'with no room for a record, --detach starts nothing and a plain job runs' '
    fill "$XDG_STATE_HOME" && ls "$XDG_STATE_HOME/gridrun/jobs" >before &&
    test_expect_code 125 gridrun --detach -f machines -n 2 touch "$WORK/ran" 2>err &&
    test_grep "No space left.*XDG_STATE_HOME" err && test ! -e ran &&
    gridrun -f machines -n 2 true && ls "$XDG_STATE_HOME/gridrun/jobs" | cmp - before
'

test_done
