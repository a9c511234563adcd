#!/bin/bash
test_description='--local needs no set-up and no root, and leaves nothing behind'
. "$(dirname "$0")/lib/harness.sh"

# Print the local address of every socket on which a process of this script listens.
list_listeners() {
    local pids
    pids=$(list_descendants | cut -d ' ' -f 1 | paste -sd '|')
    ss -Hlntup | awk -v pids="pid=($pids)," '$0 ~ pids { print $5 }'
}

as_ordinary_user() {
    if test_have_prereq ROOT; then
        setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
    else
        "$@"
    fi
}

test_expect_success 'ranks are dealt in blocks, and earlier sites take the remainder' '
    build_program hello &&
    gridrun --local=3 -n 4 ./hello >out &&
    test_lines out "rank "{"0 of 4 at local0","1 of 4 at local0","2 of 4 at local1"}", sum 6" \
        "rank 3 of 4 at local2, sum 6"
'

test_expect_success 'with no site named, a job runs at one local site' '
    gridrun -n 1 ./hello >out && test_lines out "rank 0 of 1 at local0, sum 0"
'

test_expect_success 'that site routes between its ranks, keeps the environment, and leaves nothing' '
    gridrun --route tcp --report report.json -n 2 ./hello >out && has_lines 2 out &&
    test_json report.json "[.pairs[].route] | unique == [\"tcp\"]" &&
    MINE=yes gridrun -n 1 sh -c "echo \$MINE \$(pwd) \$X509_USER_PROXY" >out &&
    test_lines out "yes $PWD $X509_USER_PROXY" &&
    env -i TMPDIR="$TMPDIR" "$BUILD_DIR/gridrun" -n 1 printenv PATH >out && test_grep /bin out &&
    no_process_left && test -z "$(ls "$TMPDIR")"
'

test_expect_success 'and nothing when gridrun is killed' '
    background gridrun -n 2 sh -c "echo up; setsid sleep 99 & wait" >out && job=$! &&
    wait_until has_lines 2 out && kill -KILL $job && no_process_left && test -z "$(ls "$TMPDIR")"
'

test_expect_success 'ranks start in the folder and the environment of the caller' '
    MINE=yes gridrun --local=2 -n 2 sh -c "echo \$MINE \$(pwd)" >out &&
    test_lines out "yes $PWD" "yes $PWD"
'

test_expect_success 'sites and ranks listen on loopback only' '
    build_program one-rank-ends &&
    background env -u UCX_NET_DEVICES gridrun --local=2 -n 3 ./one-rank-ends 0 never >waiting &&
    job=$! &&
    wait_until has_lines 3 waiting &&
    list_listeners >listeners &&
    kill $job && test_exits $job 143 &&
    has_lines 2 listeners && ! grep -vE "^(127\.0\.0\.1|\[::1\]):" listeners
'

test_expect_success 'an ordinary user can run a job, and only its record remains' '
    install_into "$WORK" &&
    mkdir -m 777 clean clean/{home,tmp,state} &&
    as_ordinary_user env -i PATH=/usr/bin:/bin HOME="$PWD/clean/home" TMPDIR="$PWD/clean/tmp" \
        XDG_STATE_HOME="$PWD/clean/state" gridrun/bin/gridrun --local=2 -n 2 ./hello >out &&
    test_lines out "rank 0 of 2 at local0, sum 1" "rank 1 of 2 at local1, sum 1" &&
    find clean/{home,tmp} -mindepth 1 >left && test_must_be_empty left &&
    no_process_left
'

test_expect_success 'a number after --local is not taken for the program' '
    test_expect_code 125 gridrun --local 2 -n 2 ./hello 2>err && test_grep "write --local=2" err
'

test_expect_success 'running nothing leaves the output of an earlier run alone' '
    echo kept >results && echo kept >errors &&
    for option in --dry-run --explain; do
        gridrun --local=2 $option --output results --error errors -n 2 ./hello &&
            test_lines results kept && test_lines errors kept || return 1
    done
'

test_expect_success 'two jobs can run at once' '
    background gridrun --local=2 -n 2 ./hello >first &&
    gridrun --local=2 -n 2 ./hello >second && test_exits $! 0 &&
    has_lines 2 first && has_lines 2 second
'

test_expect_success 'an input does not replace a file of the caller unasked' '
    mkdir -p far/deck near/deck && echo theirs | tee far/conf >far/deck/conf &&
    echo mine | tee near/conf >near/deck/conf && (
        cd near &&
        test_expect_code 125 gridrun --local --in ../far/conf -n 1 true 2>../err &&
        test_expect_code 125 gridrun --local --in ../far/deck -n 1 true 2>>../err &&
        test_grep "would replace .*near/deck/conf" ../err &&
        test_lines conf mine && test_lines deck/conf mine &&
        gridrun --local --in ../far/conf=./conf -n 1 true && test_lines conf theirs &&
        gridrun --local --in ../far/conf -n 1 true
    )
'

test_expect_success 'with no sites, a program runs beside its own files' '
    printf "#!/bin/sh\ncat \"\${0%%/*}/conf\"\n" >far/show && chmod +x far/show &&
    gridrun -n 1 far/show >out && test_lines out theirs
'

test_expect_success 'a child that still writes when its rank ends can finish' '
    gridrun -n 1 bash -c "exec > >(sleep 1.5; cat >late); echo data" && test_lines late data
'

test_expect_success 'the setup keeps the PATH, and must not end its shell' '
    PATH="$PWD/far:$PATH" gridrun --local --setup true -n 1 show >out && test_lines out theirs &&
    test_expect_code 125 gridrun --local --setup "exit 0" -n 1 true 2>err && test_grep "remove its" err
'

test_done
