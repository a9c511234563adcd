#!/bin/bash
test_description='gridclean and pruning remove ended jobs, and never a result that nobody has'
. "$(dirname "$0")/lib/submit_host.sh"

records=$XDG_STATE_HOME/gridrun/jobs

# both [OPTION...] PROGRAM...: run at both sites, and set $job.
both() {
    gridrun -f machines -n 2 "$@" && job=$(gridstat --json | jq -r last.job)
}

# Not the agent's own lists, from which a job goes a moment after its end.
traces() {
    find "$records" "$WORK"/{north,south}/{spool/accounts,work} -name "$job*" -prune | wc -l
}

is_removed() {
    test "$(traces)" = 0
}

# is_kept PATTERN [OPTION...]: gridclean refuses for that reason, and removes nothing anywhere.
is_kept() {
    local before
    before=$(traces) && test_expect_code 125 gridclean "${@:2}" "$job" 2>err && test_grep "$1" err &&
        test "$(traces)" = "$before"
}

# Make the job's record say that it ended long ago.
age() {
    sed -i 's/"ended": "[0-9]*/"ended": "2020/' "$records/$job/status.json"
}

test_expect_success 'a job that left nothing goes from here and from every site' '
    start_sites && both true && test "$(traces)" = 3 &&
    gridclean --dry-run $job >out && test_lines out "would remove job $job" && test "$(traces)" = 3 &&
    gridclean $job >out && test_lines out "removed job $job" && is_removed
'

test_expect_success 'a running job stays, even with --force' '
    detach ./gated && is_kept "has not ended" --force && gridclean --older-than 0s --force && is running
'

test_expect_success 'so does output that nobody has read in full' '
    touch "$WORK/go" && gridstat --wait $job && is_kept "nobody has read its output" &&
    gridattach --tail 1 $job && is_kept "nobody has read" && gridattach $job && gridclean $job && is_removed &&
    detach --output log ./gated && touch "$WORK/go" && gridstat --wait $job && gridclean $job && test -s log
'

test_expect_success 'files left at one site keep the job at all, and the note says how to fetch them' '
    both sh -c "test \$PMI_RANK = 0 || { mkdir d; echo 1 >d/a; echo 2 >b; mkfifo pipe; }" 2>err &&
    test_grep "left files in .*; \"gridfetch $job\" brings them" err &&
    is_kept "has 2 files that nobody fetched" && is_kept "nobody fetched" --dry-run
'

test_expect_success 'only what was fetched, as it is now, counts' '
    gridfetch $job --to got d && is_kept "1 file that nobody fetched, such as .*/b;" &&
    gridfetch $job --to got b && gridclean --dry-run $job &&
    echo 3 >"$WORK/south/work/$job.1/d/a" && is_kept "such as .*/d/a;" &&
    gridfetch $job --to got && gridclean $job >out && is_removed && test_lines got/d/a 3 &&
    test_grep "^removed $WORK/south/work/$job.1 at site" out
'

test_expect_success 'a fetch that could not be stored does not count' '
    both sh -c "echo 1 >a" && mkdir -p blocked/a && test_expect_code 125 gridfetch $job --to blocked a &&
    is_kept "nobody fetched" && gridclean --force $job && is_removed
'

test_expect_success 'a conflict that is fetched again leaves one copy aside, unless you changed that' '
    both sh -c "test \$PMI_RANK = 1 || echo 1 >log" && mkdir twice && echo mine >twice/log &&
    fetch_conflict() { test_expect_code 125 gridfetch $job --to twice log && (cd twice && grep . *) >all; } &&
    fetch_conflict && fetch_conflict && test_lines all log:mine log.from-north:1 &&
    echo 2 >"$WORK/north/work/$job.0/log" && fetch_conflict && test_lines all log:mine log.from-north:2 &&
    echo edited >twice/log.from-north && fetch_conflict && fetch_conflict &&
    test_lines all log:mine log.from-north:edited log.from-north-2:2
'

test_expect_success 'a folder of many files is removed after the job, unless one of them is a result' '
    mkdir -p many/{1..12} && touch many/{1..12}/{1..100} && both --in many --out many sh -c "echo 1 >many/7/new" 2>err &&
    test_must_be_empty err && test_lines many/7/new 1 && wait_until eval "test \$(traces) = 3" &&
    both --in many sh -c "echo 2 >many/7/7" 2>err && test_grep "left files" err &&
    test_lines "$WORK/north/work/$job.0/many/7/7" 2 &&
    mkdir "$WORK/north/work/$job.0.removed" && gridclean --force $job && is_removed
'

test_expect_success 'nor does an output that could not be stored' '
    mkdir place && detach --out r=place/r -q ./gated "echo 1 >r" && rmdir place && touch place "$WORK/go" &&
    test_expect_code 125 gridstat --wait $job && is_kept "still at the sites" &&
    rm place && gridattach $job && gridclean $job && test_lines place/r 1
'

test_expect_success 'links are not followed, and -wdir is never touched' '
    mkdir precious && echo 1 >precious/file && both ln -s "$PWD/precious" link &&
    gridclean --force $job && is_removed &&
    both -wdir "$PWD/precious" touch made && gridclean --force $job && is_removed &&
    both touch a && rm -r "$WORK/north/work/$job.0" && ln -s "$PWD/precious" "$WORK/north/work/$job.0" &&
    gridclean --force $job && ls precious >out && test_lines out file made
'

test_expect_success 'nor is a folder that a damaged record names' '
    both touch a && sed -i "s,$WORK/north/work/$job.0,$PWD/precious," "$records/$job/status.json" &&
    gridclean --force $job && test -e precious/file
'

test_expect_success 'a folder can be removed after the site has dropped its record' '
    both touch a && rm -r "$WORK"/north/spool/accounts/*/jobs/$job.0 &&
    is_kept "nobody fetched" && gridclean --force $job && is_removed
'

test_expect_success 'a site that is down keeps the job everywhere' '
    both true && stop_site south && is_kept "try again later" --force &&
    start_site south && gridclean $job && is_removed
'

test_expect_success 'but not one that never had the job' '
    stop_site south && test_must_fail gridrun --connect-timeout 1 -hosts "$(contact south)" --name typo -n 1 true &&
    gridclean typo && test_must_fail gridstat typo && start_site south
'

test_expect_success 'a name given twice is one job' '
    both --name twin true && older=$job && both --name twin true &&
    gridclean twin twin && is_removed && test -e "$records/$older"
'

test_expect_success '--older-than takes only old jobs, and needs a unit' '
    both true && age && test_expect_code 125 gridclean --older-than 30 && test_expect_code 125 gridclean &&
    gridclean --older-than 30d && is_removed && test -e "$records/$older"
'

test_expect_success '--cache empties the caches, and removes no job' '
    seq 10000 >input && both --in input true && gridclean --cache --dry-run >out &&
    test $(wc -l <out) = 2 && ! grep " 0 B" out && ls "$WORK"/north/spool/accounts/*/cache/* &&
    gridclean --cache && ! ls "$WORK"/{north,south}/spool/accounts/*/cache/* 2>/dev/null | grep . &&
    test "$(traces)" = 3 && both --in input cmp input "$PWD/input"
'

test_expect_success 'gridrun prunes old records once a day, but none that holds a result' '
    both true && age && plain=$job && both touch left && age && left=$job &&
    job=$(gridrun --detach -f machines -n 2 echo unread) && gridstat --wait $job && age && unread=$job &&
    both true && test -e "$records/$plain" &&
    touch -d "2 days ago" "$records/../pruned" && gridstat >/dev/null && test -e "$records/$plain" &&
    both true && test ! -e "$records/$plain" && ls -d "$records"/{$left,$unread,$older}
'

test_done
