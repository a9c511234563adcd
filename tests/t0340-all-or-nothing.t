#!/bin/bash
test_description='if one site cannot take part, the program runs at none'
. "$(dirname "$0")/lib/harness.sh"

# run_both PROGRAM-AT-SOUTH [OPTION...]: north's program would leave the file "ran". The limit is
# below the default connect timeout, so that a wait for it shows.
run_both() {
    echo "+ $(subjob "$north" 2 "$WORK/mark") $(subjob "$south" 2 "$1")" >job.rsl &&
        rm -f ran report.json &&
        timeout -s KILL 9 gridrun --report report.json "${@:2}" job.rsl 2>err
}

nothing_ran() {
    no_process_left && test ! -e ran &&
        test_json report.json '.state == "failed" and .started == null'
}

test_expect_success 'with both sites well, the program runs' '
    make_identity && start_site north && start_site south &&
    north=$(contact north) && south=$(contact south) &&
    printf "#!/bin/sh\ntouch $WORK/ran\n" >mark && chmod +x mark &&
    run_both "$WORK/mark" && test -e ran
'

test_expect_success 'one site lacks the program' '
    test_expect_code 127 run_both /no/such/program &&
    test_grep "^gridrun: site south: .*/no/such/program" err &&
    nothing_ran
'

test_expect_success 'one site cannot execute it' '
    test_expect_code 126 run_both "$WORK/job.rsl" &&
    test_grep "^gridrun: site south: .*job.rsl" err &&
    nothing_ran
'

test_expect_success 'one site lacks its interpreter' '
    echo "#!/no/such/interpreter" >script && chmod +x script &&
    { run_both "\$(HERE)/script"; [[ $? == 12[67] ]]; } &&
    test_grep "^gridrun: site south: .*/no/such/interpreter" err &&
    nothing_ran
'

test_expect_success 'one site lacks the service' '
    south=$south-other test_expect_code 125 run_both "$WORK/mark" &&
    test_grep "^gridrun: site .*jobmanager-other" err &&
    nothing_ran
'

test_expect_success 'one site refuses the user' '
    gridadmin unmap --config south/agent.conf "$USER_SUBJECT" &&
    test_when_finished "gridadmin map --config south/agent.conf \"$USER_SUBJECT\" $(id -un)" &&
    test_expect_code 125 run_both "$WORK/mark" &&
    test_grep "^gridrun: site (south|.*$(site_address south).*): .*$USER_SUBJECT" err &&
    nothing_ran
'

test_expect_success 'one site does not answer' '
    kill -STOP "$(cat south/agent.pid)" &&
    test_when_finished "kill -CONT $(cat south/agent.pid)" &&
    test_expect_code 125 run_both "$WORK/mark" --connect-timeout 2 &&
    test_grep -i "^gridrun: site .*$(site_address south).*: .*(answer|time)" err &&
    nothing_ran
'

test_expect_success 'one site is down' '
    stop_site south &&
    test_expect_code 125 run_both "$WORK/mark" &&
    test_grep -i "^gridrun: site .*$(site_address south).*: .*refused" err &&
    nothing_ran &&
    test_json report.json ".reason == \"network\""
'

test_expect_success 'once it is back, the program runs' '
    start_site south && run_both "$WORK/mark" && test -e ran
'

test_done
