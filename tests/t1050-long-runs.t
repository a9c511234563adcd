#!/bin/bash
test_description='a job outlasts time limits and lost sites, and its checkpoint is always whole'
test_time_limit=300
. "$(dirname "$0")/lib/submit_host.sh"

# The warning comes after a second, and leaves a slow machine ample time.
WARNED=(--walltime 30 --signal USR1@29)

# ./count N [COMMAND]: each rank counts to N in ck/RANK, by one for each warning. It runs the
# command halfway through saving.
write_counter() {
    cat >count <<-'END' && chmod +x count
	#!/bin/sh
	save() {
	    mkdir -p ck && echo half >ck/$PMI_RANK && eval "$1" && echo $((n + 1)) >ck/$PMI_RANK
	    exit 0
	}
	trap 'save "$2"' USR1
	n=$(cat ck/$PMI_RANK 2>/dev/null || echo 0)
	echo "attempt $GRIDRUN_ATTEMPT rank $PMI_RANK has $n"
	[ "$n" != "$1" ] || exit 0
	sleep 99 &
	wait
	END
}

# both [OPTION...] PROGRAM...: a rank at each site, with the report in ./report. Sets $job.
both() {
    local status=0
    gridrun -f machines -n 2 --report report "$@" >out 2>err || status=$?
    job=$(jq -r .job report)
    return $status
}

# counted FILE N...: in attempt K both ranks had the Kth number, and that is all that the file says.
counted() {
    local file=$1 attempt=0 n lines=()
    for n in "${@:2}"; do
        lines+=("attempt $attempt rank "{0,1}" has $n")
        attempt=$((attempt + 1))
    done
    test_lines "$file" "${lines[@]}" && sort -c -s -k 2,2n "$file"
}

checkpoint_is() {
    test_lines ck/0 "$1" && test_lines ck/1 "$1"
}

forget() {
    rm -rf ck ck.incomplete "$WORK"/{go,saving}
}

is_queued_again() {
    test "$(gridstat --json "$job" | jq .attempts)" = "$1"
}

test_expect_success 'every rank is warned, and the job goes on from its checkpoint under one id' '
    start_sites && write_counter && both "${WARNED[@]}" --checkpoint ck --retries 5 ./count 2 &&
    counted out 0 1 2 && checkpoint_is 2 && test $(gridstat --json | jq length) = 1 &&
    test_grep "after the warning of the time limit; retry 2 of 5$" err &&
    test_json report ".state == \"done\" and .attempts == 3 and [.earlier[].reason] == [\"timeout\", \"timeout\"]" &&
    test -z "$(ls "$WORK/north/work")" && gridattach $job >out && counted out 0 1 2
'

test_expect_success 'when the retries run out, the status is 124 and --again goes on' '
    test_expect_code 124 both "${WARNED[@]}" --checkpoint ck --retries 1 ./count 5 &&
    test_grep "used all of its --retries" err && checkpoint_is 4 &&
    gridrun --again $job >out && counted out 4 5
'

test_expect_success 'a detached job has one output, and is never seen to end in between' '
    forget && job=$(gridrun --detach -f machines -n 2 "${WARNED[@]}" --checkpoint ck --retries 5 --error log \
        ./count 2 "echo \$GRIDRUN_ATTEMPT | tee left >&2") &&
    background gridattach $job >out && follower=$! && gridstat --wait $job 2>err && test_exits $follower 0 &&
    counted out 0 1 2 && test_lines log 0 0 1 1 && checkpoint_is 2 &&
    gridattach --tail 2 $job 2>/dev/null >out && ! grep "attempt 0" out
'

test_expect_success 'what an earlier attempt left can be fetched, and is cleaned with the rest' '
    test_grep "attempt 1: site north: .*\"gridfetch $job --attempt 1\"" err &&
    test_expect_code 125 gridclean $job 2>err && test_grep "gridfetch $job --attempt 0" err &&
    gridfetch $job --attempt 0 --to first && gridfetch $job --attempt 1 --to second && test_lines second/left 1 &&
    test_expect_code 125 gridfetch $job --attempt 3 && gridclean $job &&
    ! find "$WORK"/{north,south}/{spool/accounts,work} -name "$job*" | grep .
'

test_expect_success 'the failure of a rank is not retried, and what it saved replaces nothing' '
    test_expect_code 3 both --checkpoint ck --retries 5 sh -c "echo half >ck/\$PMI_RANK; exit 3" &&
    test_json report ".attempts == 1" && checkpoint_is 2 && test_lines ck.incomplete/1 half &&
    test_grep "set aside in $PWD/ck.incomplete" err &&
    test_expect_code 139 both "${WARNED[@]}" --checkpoint ck --retries 5 ./count 9 "kill -SEGV \$\$" &&
    test_json report ".attempts == 1" && checkpoint_is 2
'

test_expect_success 'without retries, a job that is warned and then finishes has succeeded' '
    both "${WARNED[@]}" --checkpoint ck ./count 9 && checkpoint_is 3
'

SAVE_ON_TERM='trap "echo half >ck/$PMI_RANK; sleep $0; echo $0 >ck/$PMI_RANK; exit" TERM; sleep 99 & wait'

test_expect_success 'a crash is not retried, even once another rank has stopped for the warning' '
    test_expect_code 139 gridrun --local=2 -n 2 --walltime 60 --signal USR1@58 --retries 1 --report crash.json sh -c "
        trap \"[ \$PMI_RANK = 0 ] && exit 0; sleep 1; kill -SEGV \$\$\" USR1; sleep 99 & wait" &&
    test_json crash.json ".attempts == 1 and .reason == \"signal\""
'

test_expect_success 'the limit of one site gives the ranks of all sites their grace' '
    test_expect_code 124 gridrun --checkpoint ck -hosts "$(contact north)" -n 1 --walltime 1 sh -c "$SAVE_ON_TERM" 2 \
        : -hosts "$(contact south)" -n 1 sh -c "$SAVE_ON_TERM" 2 && checkpoint_is 2
'

test_expect_success 'ranks that outlast it, or die with a file open, leave the checkpoint as it was' '
    test_expect_code 124 both --timeout 1 --grace 1 --checkpoint ck sh -c "$SAVE_ON_TERM" 99 &&
    test_grep "did not exit within --grace" err && checkpoint_is 2 &&
    test_expect_code 124 both --timeout 1 --checkpoint ck sh -c "trap \"exit 1\" TERM; exec >ck/\$PMI_RANK; sleep 99" &&
    test_grep "while .*/ck/[01] was being written" err && checkpoint_is 2
'

test_expect_success 'a program that saves now and then needs no handler' '
    test_expect_code 124 both --timeout 1 --checkpoint ck sh -c "echo 7 >ck/\$PMI_RANK; exec sleep 99" &&
    checkpoint_is 7
'

# In the second attempt, the rank at south stops halfway and says who its helper is.
STALL="[ \$GRIDRUN_ATTEMPT.\$PMI_RANK != 1.1 ] || { echo \$PPID >$WORK/saving; sleep 99; }"

# ancestor PID GENERATIONS
ancestor() {
    local pid=$1 step
    for ((step = 0; step < $2; step++)); do
        pid=$(ps -o ppid= -p "$pid" | tr -d ' ')
    done
    echo "$pid"
}

test_expect_success 'a site lost in the middle of saving costs one attempt, even with --sync' '
    forget && mkdir folder && cp count machines folder && (
        cd folder && background both --sync "${WARNED[@]}" --checkpoint ck --retries 5 ./count 2 "$STALL" && front=$! &&
        wait_until test -s "$WORK/saving" && kill -KILL $(ancestor $(cat "$WORK/saving") 2) && test_exits $front 0 &&
        counted out 0 1 1 2 && checkpoint_is 2 && test_grep "it starts from where the last attempt did" err &&
        test_json report "[.earlier[] | .reason, .setback != null] == [\"timeout\", false, \"site\", true, \"timeout\", false]"
    )
'

# The same program for each kind of folder: its second attempt is killed with a file half written.
TEAR='echo $GRIDRUN_ATTEMPT $(cat ck.[ab] 2>/dev/null) >>$0
    case $GRIDRUN_ATTEMPT in
    0) echo whole >ck.a && exec sleep 99 ;;
    1) echo half >ck.a && echo half >ck.b && kill -KILL $PPID && exec sleep 99 ;;
    esac'

# mends OPTION...
mends() {
    rm -rf seen ck.[ab] incomplete-checkpoint &&
        gridrun "$@" -n 1 --timeout 1 --checkpoint "ck.*" --retries 2 sh -c "$TEAR" "$PWD/seen" &&
        test_lines seen 0 "1 whole" "2 whole" && test_lines ck.a whole && test ! -e ck.b &&
        test_lines incomplete-checkpoint/ck.b half && ! find . -name ".gridrun-*" | grep .
}

test_expect_success 'nor does an attempt find half a checkpoint in a folder that lasts, even in this one' '
    mkdir "$WORK/lasting" && mends -hosts "$(contact north)" -wdir "$WORK/lasting" &&
    mends -hosts "$(contact north)" -wdir "$PWD" && mends --local
'

test_expect_success 'each attempt reads the same stdin, and replaces the outputs of the last but not your edits' '
    seq 3 | both --timeout 1 --retries 1 --out "n=n.%s" sh -c "
        cat; echo \$GRIDRUN_ATTEMPT >n; [ \$GRIDRUN_ATTEMPT = 1 ] || exec sleep 99" &&
    test_lines out 1 2 3 1 2 3 && test_lines n.north 1 &&
    test_expect_code 125 both --timeout 1 --retries 1 --out mine sh -c "
        [ \$GRIDRUN_ATTEMPT = 1 ] || { echo mine >$PWD/mine; exec sleep 99; }; echo job >mine" &&
    test_lines mine mine && test_lines mine.from-north job
'

WAIT_TO_SAVE="echo \$GRIDRUN_JOB >$WORK/saving; until [ -e $WORK/go ]; do sleep 0.05; done"

# Start a detached job, and wait until its first attempt is saving.
start_saving() {
    forget && job=$(gridrun --detach -f machines -n 2 --lease 3 "${WARNED[@]}" --checkpoint ck --retries 9 \
        ./count 1 "$WAIT_TO_SAVE") && wait_until test -s "$WORK/saving"
}

test_expect_success 'a job whose submit host was down is retried when it is next looked at' '
    start_saving && crash && touch "$WORK/go" && wait_until site_says north .ended &&
    gridattach $job >out && counted out 0 1
'

test_expect_success 'without a proxy, the next attempt waits for one' '
    start_saving && mv "$X509_USER_PROXY" proxy && touch "$WORK/go" &&
    test_expect_code 125 gridstat --wait $job 2>err && test_grep proxy err && is running &&
    mv proxy "$X509_USER_PROXY" && gridattach $job >out && counted out 0 1
'

test_expect_success 'a site that is down is tried again after a lease, unless the job is cancelled' '
    start_saving && stop_site south && touch "$WORK/go" && wait_until is_queued_again 2 && start_site south &&
    gridstat --wait $job && checkpoint_is 1 &&
    start_saving && stop_site south && touch "$WORK/go" && wait_until is_queued_again 2 && gridcancel $job &&
    test_expect_code 143 gridstat --wait $job && start_site south
'

test_expect_success 'a job file can say all of it' '
    forget && gridrun -dumprsl -f machines -n 2 "${WARNED[@]}" --grace 90 --checkpoint ck --checkpoint "*.x" \
        --retries 2 ./count 1 >job.rsl &&
    test_grep "(grace=90s)" job.rsl && gridrun -dumprsl job.rsl | test_cmp job.rsl - &&
    gridrun job.rsl >out && counted out 0 1
'

# is_refused PATTERN OPTION...
is_refused() {
    test_expect_code 125 gridrun "${@:2}" -n 1 true 2>err && test_grep -e "$1" err
}

test_expect_success 'what cannot work is refused' '
    is_refused "not a signal" --signal B:USR1@30 && is_refused "can catch KILL" --signal 9@30 &&
    is_refused "need time to save" --signal USR1@0 && is_refused "before the start" --signal USR1 --walltime 1m &&
    is_refused "not below the current folder" --checkpoint ../ck && is_refused "whole folder" --checkpoint . &&
    is_refused "is a checkpoint" --checkpoint ck --out ck && is_refused "--retries" --retries -1 &&
    no_process_left
'

test_done
