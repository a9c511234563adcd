#!/bin/bash
test_description='finding jobs again: the list, names and short ids, --again, --tail, --all'
. "$(dirname "$0")/lib/submit_host.sh"

records=$XDG_STATE_HOME/gridrun/jobs

north() {
    gridrun -hosts "$(contact north)" "$@"
}

newest() {
    gridstat --json | jq -r 'last.job'
}

# clone ID NEW-ID: a record as if of another job.
clone() {
    cp -r "$records/$1" "$records/$2" && sed -i "s/$1/$2/g" "$records/$2"/*.json
}

test_expect_success 'gridstat shows the name, sites, time and command' '
    start_sites && gridrun -f machines -n 2 --name first sh -c "sleep 1; echo \$0" && first=$(newest) &&
    gridstat >table && test_grep "^JOB .* TIME +SITES +NAME +COMMAND$" table &&
    test_grep "^$first +done +0 .* 0:00:[0-9]*[1-9]0? +north,south +first +sh -c .sleep 1; echo .0.$" table
'

test_expect_success 'a long command is cut, and control characters are not printed' '
    north -n 1 true "$(printf "a\033[2J\nb")" $(seq 100) && gridstat >table &&
    test $(wc -l <table) = 3 && test_grep "true .a.\[2J.b. 1 2 .*\.\.\.$" table
'

test_expect_success 'a name means the newest job of that name, in every command' '
    detach --name first ./gated && test $job != $first &&
    gridstat first >out && test_grep "^$job " out && ! grep $first out &&
    gridstat --site "$(contact north)" --json first >out && test_json out "map(.id) == [\"$job.0\"]" &&
    gridproxy renew first && gridfetch first --to got &&
    gridcancel first && test_expect_code 143 gridattach first >out && test_grep "before 1" out
'

test_expect_success 'so does a unique start of an id, but a name comes first' '
    clone $first zzzzzzzzz1 && clone $first zzzzzzzyy2 &&
    gridstat zzzzzzzy >out && test_grep "^zzzzzzzyy2 " out &&
    test_expect_code 125 gridstat zzzzzzz 2>err && test_grep "starts the ids of several jobs" err &&
    gridstat --site "$(contact north)" ${first:0:8} >out && test_grep "^$first.0 " out &&
    north -n 1 --name zzzzzzzy true && gridstat zzzzzzzy >out && test_grep "^$(newest) " out
'

test_expect_success 'an empty word, or a path, means no job' '
    rm -r "$records"/zzzzzzz{zz1,yy2} && test_expect_code 125 gridcancel "" 2>err && test_grep "there is no job" err &&
    test_expect_code 125 gridstat ../jobs/$first
'

test_expect_success 'the list has running jobs and the last 20 others, or all' '
    detach ./gated && north -n 1 true && last=$(newest) &&
    for i in {10..34}; do clone $last copycopy$i || return; done &&
    gridstat >table 2>err && test $(wc -l <table) = 22 && test_grep "^$job +running" table &&
    ! grep $first table && test_grep "all also shows [0-9]+ earlier jobs" err &&
    gridstat --all >table 2>err && test_must_be_empty err && test_grep "^$first " table &&
    gridstat --json >all && test_json all "length == $(ls "$records" | wc -l)" && rm -r "$records"/copycopy*
'

test_expect_success 'gridcancel --all ends every job that has not ended' '
    other=$job && detach ./gated && test_expect_code 125 gridcancel --all $job && is running &&
    gridcancel --all && test_expect_code 143 gridstat --wait $job && test_expect_code 143 gridstat --wait $other &&
    gridstat --wait $first && gridcancel --all
'

test_expect_success '--again runs the same command from the same folder, with its files as they are now' '
    mkdir "a case" && echo one >"a case/input" &&
    (cd "a case" && north -n 1 --name case --in input --out result -x WORD=old \
        sh -c "echo \$(cat input) \$WORD \$GRIDRUN_SITE >result; echo \$PMI_SIZE") &&
    echo two >"a case/input" && gridrun --again case >out 2>err && test_lines out 1 &&
    test_lines "a case/result" "two old north" && test_grep "working in .*/a case" err
'

test_expect_success 'other options override, and last into the next --again' '
    gridrun -x WORD=new --again case -n 2 -hosts "$(contact south)" >out && test_lines out 2 2 &&
    test_lines "a case/result" "two new south" &&
    gridrun --again case -dumprsl >out && test_grep count=2 out && test_grep "$(site_address south)" out
'

test_expect_success 'in every segment, and after a job file' '
    gridrun -f machines -n 1 -- echo a -n 1 : --name two -n 1 echo b &&
    gridrun --again two -n 2 --name four -hosts "$(contact south)" | sort >out &&
    test_lines out "a -n 1" "a -n 1" b b && gridstat four >out && ! grep north out &&
    echo "+$(subjob "$(contact north)" 1 /bin/echo "(arguments=c)")" >job.rsl && gridrun -q job.rsl --name file &&
    gridrun --again file -l --name again >out && test_lines out "[0] c" && gridstat again
'

test_expect_success '--again says what it cannot do' '
    test_expect_code 125 gridrun --again nobody 2>err && test_grep "there is no job nobody" err &&
    test_expect_code 125 gridrun --again case ./other 2>err && test_grep "remove \"./other\"" err &&
    test_expect_code 125 gridrun -n 1 true : --again case true 2>err && test_grep "only options" err &&
    mv "a case" moved && test_expect_code 125 gridrun --again case 2>err && test_grep "cannot be entered" err &&
    north -n 1 echo --again case >out && test_lines out "--again case"
'

for how in detach foreground; do
    test_expect_success "--tail starts at the last lines of a running job, and follows: $how" '
        $how sh -c "test \$PMI_RANK = 1 || seq 100000; exec \"$WORK/gated\"" >/dev/null &&
        background gridattach $job >whole && wait_until has_lines 100002 whole &&
        background gridattach --tail 4 $job >out && follower=$! && wait_until has_lines 4 out &&
        test_lines out 99999 100000 "before 0" "before 1" &&
        touch "$WORK/go" && wait $follower && sed 1,4d out | sort >rest && test_lines rest "after 0" "after 1" &&
        gridattach --tail 0 $job >out && test_must_be_empty out &&
        gridattach -l --tail 2 $job >out && test_lines out "[0] after 0" "[1] after 1"
    '
done

test_expect_success '--tail reads --output too, counts an unfinished line, and exits as the job did' '
    job=$(north --detach --output log -n 1 sh -c "seq 5; printf end; exit 3") &&
    test_expect_code 3 gridstat --wait $job && test_expect_code 3 gridattach --tail 2 $job >out &&
    printf "5\nend" | test_cmp - out && test_expect_code 125 gridattach --tail many $job
'

test_done
