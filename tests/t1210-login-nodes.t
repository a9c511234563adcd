#!/bin/bash
test_description='an ssh site whose name leads to either of two login nodes, which share only a home'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/faults.sh"
. "$SOURCE_DIR/tests/lib/releases.sh"
skip_all_unless_root

one=s0n0 two=s0n1
! has_history || test_set_prereq HISTORY

# land_on HOST [COMMAND-PREFIX]: where the next logins go, and what is put before gridagent there.
land_on() {
    echo "$1" >"$LAB_PUBLIC/host" && echo "${2:-}" >"$LAB_PUBLIC/prefix"
}

# detach [OPTION...]: a job that ends on "finish". Sets $job, and $folder to its place in the spool.
detach() {
    job=$(submit gridrun --detach -hosts centre -n 1 --out result=result-%j-%s "$@" ./gated) &&
        await_start
}

await_start() {
    folder=$spool/jobs/$job.0 && wait_until test -e "$marks/$job.started" &&
        wait_until grep -q '"started": "' "$WORK/homes/user/$LAB_ACCOUNT/.local/state/gridrun/jobs/$job/status.json"
}

finish() {
    touch "$marks/$job.go"
}

kill_coordinators() {
    lab_processes user | kill_all
}

drop_connections() {
    lab_processes user ssh | kill_all
}

# But for its sshd and its view of the home, so that it can also stand for itself after a reboot.
crash() {
    local pids
    pids=$(lab_processes "$1" | grep -vxFf "$WORK/.daemons" | tac)
    # shellcheck disable=SC2086
    kill_together $pids
}

has_no_manager() {
    [ -z "$(lab_managers "$1")" ]
}

# site_says STATE
site_says() {
    submit gridstat --site centre --json >list.json &&
        test_json list.json "map(select(.id == \"$job.0\").state) == [\"$1\"]"
}

# A job through HOST, whose login then tidies the spool.
tidy_through() {
    land_on "$@" && touch -d "1 hour ago" "$spool"/jobs/* && rm -f "$spool/tidied" &&
        submit gridrun -hosts centre -n 1 true && wait_until test -e "$spool/tidied" &&
        wait_until has_no_agent "$1"
}

has_agent() {
    [ -n "$(lab_processes "$1" '[^ ]*gridagent')" ]
}

has_no_agent() {
    ! has_agent "$1"
}

# is_troubled PATTERN: the job is still taken to run, and this is why it cannot be followed.
is_troubled() {
    submit gridstat --json "$job" >status.json 2>&1 && grep -q "$1" status.json &&
        test "$(submit gridstat --brief "$job")" = running
}

ends_well() {
    submit gridattach "$job" >out && test_lines out before after && test_lines "result-$job-$one" "made on $one" &&
        no_process_left
}

ends_as_killed() {
    test_expect_code 125 submit gridattach "$job" >out 2>err &&
        test_grep "site $one: .*manager was killed, or its host went down" err &&
        test_lines out before && site_says failed
}

test_expect_success 'the nodes cache the home, keep locks and sockets to themselves, and cannot reach each other' '
    lab_start 1 2 0 open && marks=$LAB_PUBLIC/marks && mkdir -m 777 "$marks" &&
    spool=$WORK/homes/s0/$LAB_ACCOUNT/.local/state/gridrun/site &&
    lab_cache $one /home 20 && lab_cache $two /home 20 &&
    on $one ip route add prohibit "$(lab_address $two)" && on $two ip route add prohibit "$(lab_address $one)" &&
    submit sh -c "mkdir -p ~/.config/gridrun && cat >~/.config/gridrun/sites.conf" <<-END &&
	[centre]
	contact = ssh://login
	ssh = ssh -oHostName=\$(cat $LAB_PUBLIC/host)
	agent = env \$(cat $LAB_PUBLIC/prefix) gridagent
	END
    cat >gated <<-END && chmod +x gated
	#!/bin/sh
	echo before; echo begun >log; touch $marks/\$GRIDRUN_JOB.started
	until [ -e $marks/\$GRIDRUN_JOB.go ]; do sleep 0.05; done
	echo "made on \$(hostname)" >result; echo after
	END
'

test_expect_success 'a running job is neither tidied nor misreported by the other node' '
    land_on $one && detach && tidy_through $two && test -d "$folder/run" && site_says running &&
    finish && ends_well
'

test_expect_success 'a connection that is made again through the other node loses no output or input' '
    land_on $one && mkfifo input && exec 9<>input &&
    background exec_on user "$LAB_ACCOUNT" gridrun -hosts centre -n 1 \
        sh -c "read line; echo \$line; head -n 1; seq 3000000; hostname" <input >out 9>&- &&
    echo first >&9 && wait_until has_lines 1 out &&
    land_on $two && drop_connections && wait_until has_agent $two && echo second >&9 && test_exits $! 0 &&
    { echo first && echo second && seq 3000000 && echo $one; } | cmp - out && no_process_left
'

test_expect_success 'a running job is taken up, fetched from and followed through the other node' '
    land_on $one && detach && kill_coordinators && land_on $two &&
    test "$(submit gridstat --brief "$job")" = running &&
    submit gridfetch "$job" --to fetched log && test_lines fetched/log begun && finish && ends_well &&
    site_says done
'

test_expect_success 'it is cancelled through the other node' '
    land_on $one && detach && kill_coordinators && land_on $two && submit gridcancel "$job" &&
    test_expect_code 143 submit gridstat --wait "$job" && no_process_left
'

test_expect_success 'an ended job gives its output and results through a node that last saw it running' '
    land_on $one && detach --lease 3 && kill_coordinators && land_on $two && site_says running &&
    on $two sh -c "cd /home/${folder#"$WORK/homes/s0/"} &&
        cat events output job.json >/dev/null && test ! -e results.json" &&
    finish && wait_until has_no_manager $one && site_says done && ends_well
'

test_expect_success 'a node whose clock is a year off spares running and ended jobs' '
    land_on $one && detach &&
    for offset in +365d -365d; do
        tidy_through $two "NO_FAKE_STAT=1 DONT_FAKE_MONOTONIC=1 faketime -f $offset" &&
        test -d "$folder/run" && site_says running || return
    done &&
    test "$(ls "$spool/jobs" | wc -l)" -gt 6 && kill_coordinators && finish && ends_well
'

test_expect_success 'all that works in a home with no locks' '
    install -m 755 "$(compile_cached cc "$SOURCE_DIR/tests/programs/no-locks.c" -D_GNU_SOURCE -shared -fPIC)" \
        "$LAB_PUBLIC/no-locks.so" &&
    preload=LD_PRELOAD=$LAB_PUBLIC/no-locks.so && test_must_fail env "$preload" flock -n lock true &&
    land_on $one "$preload" && detach && kill_coordinators &&
    tidy_through $two "$preload" && test -d "$folder/run" && finish && ends_well
'

test_expect_success 'one job spans two clusters that share the home' '
    build_program hello && submit gridrun -hosts ssh://$one,ssh://$two -n 2 ./hello >out &&
    test_lines out "rank 0 of 2 at $one, sum 1" "rank 1 of 2 at $two, sum 1" && no_process_left
'

test_expect_success 'a node that has rebooted settles its job, without waiting for the lease' '
    land_on $one && detach --lease 1h && kill_coordinators && crash $one &&
    uuid=/proc/sys/kernel/random && cat $uuid/uuid >"$LAB_PUBLIC/boot_id" &&
    on $one mount --bind "$LAB_PUBLIC/boot_id" $uuid/boot_id && touch -d "$(uptime -s) 1 minute ago" "$folder"/owner.* &&
    ends_as_killed && no_process_left
'

test_expect_success 'the job of a node that is silent is not given up within the lease' '
    land_on $one && detach --lease 1h && kill_coordinators && manager=$(lab_managers $one) && kill -STOP $manager &&
    land_on $two && wait_until is_troubled "manager on $one does not answer" &&
    site_says unknown && test -d "$folder/run" && kill -CONT $manager && finish && ends_well
'

test_expect_success 'after the lease it is, and if the node comes back it ends the ranks' '
    land_on $one && detach --lease 10 && kill_coordinators && manager=$(lab_managers $one) && kill -STOP $manager &&
    land_on $two && ends_as_killed &&
    kill -CONT $manager && no_process_left && site_says failed
'

test_expect_success 'the results of a job that ended on a node that is gone come home' '
    land_on $one && detach --lease 1h && kill_coordinators && finish &&
    wait_until grep -q "\"done\"" "$folder/job.json" && crash $one && land_on $two && ends_well
'

test_expect_success 'results on a disk of one node wait for a login that lands there' '
    submit sh -c "echo workdir = /tmp/runs >>~/.config/gridrun/sites.conf" &&
    land_on $one && detach --lease 1h && kill_coordinators && finish &&
    wait_until grep -q "\"done\"" "$folder/job.json" && crash $one &&
    land_on $two && WAIT_LIMIT=60 wait_until is_troubled "result is on the login node $one" && land_on $one && ends_well &&
    test ! -e "$folder/local-results.json"
'

test_expect_success 'if none does, the job fails with their place, and takes no namesake for them' '
    land_on $one && detach --lease 3 && kill_coordinators && finish && wait_until has_no_manager $one &&
    as_user $two sh -c "mkdir -p /tmp/runs/$job.0 && echo other >/tmp/runs/$job.0/result" && land_on $two &&
    test_expect_code 125 submit gridattach "$job" >out 2>err && test_lines out before after &&
    test_grep "/tmp/runs/$job.0/result is on the login node $one" err && test ! -e "result-$job-$one" &&
    no_process_left && land_on $one && submit gridfetch "$job" --to kept result && test_lines kept/result "made on $one" &&
    submit sed -i /workdir/d "/home/$LAB_ACCOUNT/.config/gridrun/sites.conf"
'

test_expect_success HISTORY 'a job that the last release runs on one node is left alone by the other' '
    install_release "${RELEASES[0]}" "$LAB_PUBLIC/old" && land_on $one "PATH=$LAB_PUBLIC/old/gridrun/sbin:/usr/bin:/bin" &&
    job=$(submit "$LAB_PUBLIC/old/gridrun/bin/gridrun" --detach -hosts centre -n 1 --out result=result-%j-%s ./gated) &&
    await_start && kill_coordinators &&
    tidy_through $two && test -d "$folder/run" &&
    wait_until is_troubled "earlier version.*$(lab_address $one)" &&
    kill_coordinators && land_on $one && finish && ends_well
'

test_done
