#!/bin/bash
test_description='one MPI job across two firewalled sites, 20 ms apart'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# write_job PROGRAM-AT-S0 PROGRAM-AT-S1 [RSL]: two ranks at each site, one on each node.
write_job() {
    echo "+ $(subjob s0 2 "$1" "${3:-}") $(subjob s1 2 "$2" "${3:-}")" >job.rsl
}

nothing_ran() {
    no_process_left && find "$WORK/homes" -name ran >marks && test_must_be_empty marks
}

# start_waiting_job: sets $job once every rank is inside MPI.
start_waiting_job() {
    background exec_on user "$LAB_ACCOUNT" gridrun -hosts s0:2,s1:2 -n 4 \
        ./one-rank-ends 0 never >waiting
    job=$!
    wait_until has_lines 4 waiting
}

test_expect_success 'one site maps accounts, and the other is a personal agent' '
    lab_start 2 2 20 nat &&
    lab_start_site s0 mapped ssh && lab_start_site s1 self ssh &&
    build_program tell-everyone && build_program one-rank-ends
'

test_expect_success 'a user makes a proxy and runs a job file' '
    rm "$X509_USER_PROXY" &&
    cp -a "$WORK/user" "$WORK/homes/user/$LAB_ACCOUNT/.globus" &&
    submit gridproxy init &&
    write_job "\$(HERE)/tell-everyone" "\$(HERE)/tell-everyone" \
        "(environment=(MESSAGE secret-message) (OUTPUT secret-output) (OTHER secret-variable))" &&
    lab_capture "$WORK/wan.pcap" &&
    submit gridrun --report report.json job.rsl >out &&
    test_lines out {"0/4 s0 s0n0","1/4 s0 s0n1","2/4 s1 s1n0","3/4 s1 s1n1"}" secret-output" &&
    no_process_left
'

test_expect_success 'pairs within a site used the vendor MPI, and the others TCP' '
    test_json report.json "[.ranks[].node] == [\"s0n0\", \"s0n1\", \"s1n0\", \"s1n1\"]" &&
    test_json report.json "(.pairs | map(select(.from != .to))) as \$pairs
        | (\$pairs | length) == 12 and all(\$pairs[]; .bytes >= 100000
            and .route == if (.from < 2) == (.to < 2) then \"vendor\" else \"tcp\" end)"
'

# Some text is sent in clear on purpose, to show that the search would find it.
test_expect_success 'the WAN carried no message, variable, output or credential in clear' '
    on user bash -c "echo plain-text >/dev/tcp/s0/22" &&
    wait_until grep -q plain-text "$WORK/wan.pcap" &&
    lab_stop_capture &&
    tcpdump -n -r "$WORK/wan.pcap" -w between.pcap host 198.18.1.1 and host 198.18.2.1 &&
    test "$(wc -c <between.pcap)" -gt 800000 &&
    ! grep -aoE "secret-[a-z]+|MPI_Init|Test User|BEGIN [A-Z]+" "$WORK/wan.pcap"
'

test_expect_success 'the next job uploads nothing and logs in to no node' '
    test "$(lab_count_logins)" = 4 &&
    submit gridrun --report report.json job.rsl >out && has_lines 4 out &&
    test_json report.json "[.subjobs[].staged_bytes] == [0, 0]" &&
    test "$(lab_count_logins)" = 4
'

test_expect_success 'a connection to a node that was lost between jobs is made again' '
    before=$(lab_count_logins) && kill -KILL $(list_tethers) &&
    submit gridrun job.rsl >out && has_lines 4 out &&
    test "$(lab_count_logins)" = $((before + 4))
'

test_expect_success 'a node needs none of the files of its head' '
    lab_hide s0n1 /home/$LAB_ACCOUNT &&
    test_when_finished "on s0n1 umount /home/$LAB_ACCOUNT" &&
    submit gridrun job.rsl >out && has_lines 4 out
'

test_expect_success 'if one node lacks the program, it runs nowhere' '
    for site in s0 s1; do
        printf "#!/bin/sh\ntouch \$HOME/ran\n" >"$WORK/homes/$site/$LAB_ACCOUNT/mark" &&
        chmod +x "$WORK/homes/$site/$LAB_ACCOUNT/mark" || return
    done &&
    write_job /home/$LAB_ACCOUNT/mark /home/$LAB_ACCOUNT/mark &&
    lab_hide s1n1 /home/$LAB_ACCOUNT &&
    test_when_finished "on s1n1 umount /home/$LAB_ACCOUNT" &&
    test_expect_code 127 submit timeout -s KILL 9 gridrun job.rsl 2>err &&
    test_grep "^gridrun: site s1: .*s1n1" err && test_grep mark err &&
    nothing_ran
'

test_expect_success 'if one site is cut off, it runs nowhere' '
    lab cut s1 && test_when_finished "lab heal s1" &&
    test_expect_code 125 submit timeout -s KILL 9 gridrun --connect-timeout 2 job.rsl 2>err &&
    test_grep -i "^gridrun: site s1: .*(answer|time)" err &&
    nothing_ran
'

test_expect_success 'with nothing in its way, the same job runs' '
    submit gridrun job.rsl && ls "$WORK"/homes/s{0,1}/$LAB_ACCOUNT/ran
'

test_expect_success 'an abort at one site ends the ranks on every node' '
    test_expect_code 42 submit gridrun -hosts s0:2,s1:2 -n 4 ./one-rank-ends 3 abort 42 &&
    no_process_left
'

test_expect_success 'so does Ctrl-C' '
    start_waiting_job && kill -INT $job && test_exits $job 130 && no_process_left
'

test_expect_success 'so does killing gridrun' '
    start_waiting_job && kill -KILL $job && test_exits $job 137 && no_process_left
'

test_expect_success 'no credential is left at a site' '
    ! grep -rl --exclude=id_ed25519 "PRIVATE KEY" "$WORK"/{tmps,homes/s?,s?/spool}
'

test_expect_success 'a node that is down fails the job, by name' '
    kill $(list_tethers) &&
    stop_daemon "$WORK/sshd/s1n0" && rm "$WORK"/homes/s?/$LAB_ACCOUNT/ran &&
    test_expect_code 125 submit timeout -s KILL 30 gridrun job.rsl 2>err &&
    test_grep "^gridrun: site s1: .*s1n0" err &&
    nothing_ran
'

test_done
