#!/bin/bash
test_description='gridcheck runs a tester over each lower layer, and blames the right one'
test_time_limit=600
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/gridcheck.sh"

compgen -G '/usr/lib/*/scalapack/mpich-tests/xCbtest' >/dev/null && test_set_prereq BLACS

# sabotaged FAULT LAYER SITES PATTERN [ARGUMENT...]: with that fault planted, as "blames".
sabotaged() {
    blames "${@:2:3}" -f sites -x "LD_PRELOAD=$BUILD_DIR/libgridrun-rank.so:$WORK/saboteur" \
        -x "SABOTAGE=$1" --tester traffic "${@:5}"
}

test_expect_success 'an installed gridcheck passes local sites with the tester that it finds there' '
    install_into "$WORK" &&
    PATH=/usr/bin:/bin gridrun/bin/gridcheck --local=2 --tester traffic --json >found.json &&
    results_are pass staging backend site-mpi staging backend site-mpi cross-mpi speed \
        vendor-route vendor-route tcp-route mixed-routes collectives &&
    test_json found.json ".passed and .fault == null and .tester == \"traffic\"
        and any(.checks[]; .latency_seconds > 0 and .bytes_per_second > 0)"
'

test_expect_success 'two agents start' '
    make_identity && start_site north && start_site south && machine_file 2 north south >sites &&
    build_program saboteur -shared -fPIC -Wl,--as-needed
'

test_expect_success 'a fault in the MPI of one site' '
    sabotaged vendor vendor-route south "wrong data.*--route tcp" -x SABOTAGE_SITE=south &&
    results_are fail vendor-route mixed-routes collectives
'

test_expect_success 'a fault in the TCP route' '
    sabotaged tcp tcp-route "" "wrong data" && results_are fail tcp-route mixed-routes collectives
'

test_expect_success 'a fault that shows only on mixed routes' '
    sabotaged mixed mixed-routes "" "wrong data" && results_are fail mixed-routes collectives
'

test_expect_success 'a fault in the collectives' '
    sabotaged collectives collectives "" "wrong data.*--collectives native" &&
    results_are fail collectives
'

test_expect_success 'a program that always fails gets all its ranks each time, and blames no layer' '
    blames shared "" "status 3.*no luck.*in the program" -f sites -- \
        sh -c "echo \$PMI_SIZE >>$PWD/sizes; echo no luck >&2; exit 3" &&
    results_are fail vendor-route vendor-route tcp-route mixed-routes collectives &&
    test "$(sort -u sizes)" = 4
'

test_expect_success 'a program that fails at one site over both routes, with a setup that needs a file' '
    echo "export BAD=south" >settings.sh &&
    blames vendor-route south "over both routes" -f sites --in settings.sh --setup ". ./settings.sh" \
        -- sh -c "[ \$GRIDRUN_SITE != \$BAD ]" &&
    results_are fail vendor-route tcp-route mixed-routes collectives
'

test_expect_success 'a program that hangs over one route is stopped' '
    blames tcp-route "" "time" -hosts "$(contact north)" --timeout 8 -- \
        sh -c "[ -z \"\$GRIDRUN_GATEWAY_FD\" ] || sleep 99" &&
    no_process_left
'

test_expect_success BLACS 'the tester of BLACS is used where the sites have it' '
    gridcheck -f sites --json >found.json && test_json found.json ".tester == \"blacs\""
'

test_expect_success BLACS 'it is judged by its output, since it always aborts' '
    blames tcp-route "" "BLACS.*reports" -hosts "$(contact north)" -x SABOTAGE=tcp \
        -x "LD_PRELOAD=$BUILD_DIR/libgridrun-rank.so:$WORK/saboteur"
'

test_expect_success 'an interrupt ends the job, and leaves nothing' '
    background gridcheck --local -- sh -c "touch $PWD/began; sleep 99" >out && checker=$! &&
    wait_until test -e began && kill -TERM $checker && test_exits $checker 143 &&
    test_must_be_empty out && no_process_left && test -z "$(ls "$TMPDIR")"
'

test_done
