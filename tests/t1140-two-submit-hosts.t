#!/bin/bash
test_description='two submit hosts that share a cached home look after one job'
. "$(dirname "$0")/lib/submit_host.sh"
skip_all_unless_root

# at HOST COMMAND...: with that name, and that host's view of the records.
at() {
    XDG_STATE_HOME=$WORK/$1 unshare --uts sh -c 'hostname "$0" && exec "$@"' "$@"
}

# Locks and sockets stay within each view, and it remembers names and sizes, as NFS does.
mount_view() {
    mkdir -p "$1" "$XDG_STATE_HOME" &&
        start_daemon "$WORK/$1-cache" bindfs -f -o negative_timeout=60,entry_timeout=60,attr_timeout=60 \
            "$XDG_STATE_HOME" "$1" &&
        wait_until findmnt -M "$1" >/dev/null && at_exit "umount -l $WORK/$1"
}

detach_at_one() {
    new_job && at one gridrun --detach -f machines -n 2 "$@" && await_ranks 2
}

two_says() {
    at two gridstat "$job" 2>&1 | grep -q "$1"
}

test_expect_success 'two sites and two submit hosts are up' '
    start_sites && mount_view one && mount_view two && at two gridstat
'

test_expect_success 'the other host follows a job, and starts no second coordinator' '
    detach_at_one --error log ./gated "seq 1000; seq 1000 >&2" && first=$(coordinators) &&
    at two gridstat >table && test_grep "^$job +running" table &&
    background at two gridattach "$job" >out 2>err && wait_until has_lines 2 out &&
    test "$(coordinators)" = "$first" && touch go && test_exits $! 0 &&
    test "$(wc -l <out)" = 2004 && test "$(wc -l <log)" = 2000 && cmp log err &&
    test "$(at two gridstat --brief "$job")" = success && no_process_left
'

test_expect_success 'it fetches files, and cancels' '
    detach_at_one sh -c "echo text >made; exec $WORK/gated" && first=$(coordinators) &&
    at two gridfetch "$job" --to "got-%s" made && test_lines got-south/made text &&
    test "$(coordinators)" = "$first" && at two gridcancel "$job" && wait_until is_gone $first &&
    test_expect_code 143 at two gridstat --wait "$job" && no_process_left
'

test_expect_success 'a local job is not taken for dead' '
    new_job && at one gridrun --detach --local=2 -n 2 ./gated && await_ranks 2 &&
    test "$(at two gridstat --brief "$job")" = running && touch go && at two gridstat --wait "$job"
'

test_expect_success 'a job whose host was shut down is taken up at once' '
    detach_at_one --output out ./gated && first=$(coordinators) && kill -TERM $first &&
    wait_until is_gone $first && touch go && WAIT_LIMIT=60 wait_until two_says done &&
    test_lines out {before,after}\ {0,1} && no_process_left
'

test_expect_success 'a silent host is named, replaced after a lease, and steps down when it wakes' '
    detach_at_one --lease 10 --output out ./gated && first=$(coordinators) && kill -STOP $first &&
    wait_until two_says "coordinator on one is silent" && touch go &&
    at two gridstat --wait "$job" && kill -CONT $first && no_process_left &&
    test_lines out {before,after}\ {0,1} && test "$(at one gridstat --brief "$job")" = success
'

test_done
