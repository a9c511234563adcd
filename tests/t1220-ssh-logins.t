#!/bin/bash
test_description='gridrun as a user of ssh: shared connections, refused logins, and what ssh says'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/faults.sh"
skip_all_unless_root

count_refusals() {
    grep -c "closed by authenticating user" "$WORK/sshd/s0.log"
}

# Sets $refusals to the count so far.
withdraw_key() {
    refusals=$(count_refusals)
    on s0 mv /run/authorized_keys /run/withdrawn
}

restore_key() {
    on s0 mv /run/withdrawn /run/authorized_keys
}

# has_refused COUNT: since the key was withdrawn.
has_refused() {
    [ "$(count_refusals)" = $((refusals + $1)) ]
}

drop_connections() {
    lab_processes user ssh | kill_all
}

has_no_coordinator() {
    [ -z "$(lab_processes user gridrun)" ]
}

test_expect_success 'a site, and a bastion' '
    lab_start 2 0 0 nat && marks=$LAB_PUBLIC/marks && mkdir -m 777 "$marks" &&
    submit sh -c "cat >~/.ssh/config" <<-END &&
	Host shared
	HostName s0
	ProxyJump s1
	ControlMaster auto
	ControlPath $PWD/master
	ControlPersist 5m
	END
    cat >gated <<-END && chmod +x gated
	#!/bin/sh
	echo before >log; echo before
	until [ -e $marks/\$1 ]; do sleep 0.05; done
	echo after
	END
'

test_expect_success 'a shared connection that gridrun began, through a bastion, outlives the job' '
    background exec_on user "$LAB_ACCOUNT" gridrun -hosts ssh://shared -n 1 ./gated shared >out && launcher=$! &&
    wait_until has_lines 1 out && logins=$(lab_count_logins) &&
    background exec_on user "$LAB_ACCOUNT" ssh shared \
        "echo in; until [ -e $marks/leave ]; do sleep 0.05; done" >other </dev/null && other=$! &&
    wait_until has_lines 1 other && touch "$marks/shared" && test_exits $launcher 0 && wait_until has_no_coordinator &&
    touch "$marks/leave" && test_exits $other 0 &&
    submit gridrun -hosts ssh://shared -n 1 true && test "$(lab_count_logins)" = "$logins" &&
    submit ssh -O exit shared && no_process_left
'

test_expect_success "so does one that was not to persist, for as long as the user has a session on it" '
    submit sed -i /ControlPersist/d "/home/$LAB_ACCOUNT/.ssh/config" && rm "$marks"/{shared,leave} &&
    background exec_on user "$LAB_ACCOUNT" gridrun -hosts ssh://shared -n 1 ./gated shared >out && launcher=$! &&
    wait_until has_lines 1 out && background exec_on user "$LAB_ACCOUNT" ssh shared \
        "echo in; until [ -e $marks/leave ]; do sleep 0.05; done" >other </dev/null && other=$! &&
    wait_until has_lines 1 other && touch "$marks/shared" && test_exits $launcher 0 && wait_until has_no_coordinator &&
    touch "$marks/leave" && test_exits $other 0 && no_process_left
'

test_expect_success 'a login that hangs at the bastion leaves no process' '
    lab cut s1 && test_expect_code 125 submit gridrun --connect-timeout 1 -hosts ssh://shared -n 1 true 2>err &&
    test_grep "ssh did not log in" err && no_process_left && lab heal s1
'

test_expect_success 'gridrun does not try a refused login again, and the job goes on' '
    background exec_on user "$LAB_ACCOUNT" gridrun --name waits -hosts ssh://s0 -n 1 ./gated waits >out && launcher=$! &&
    wait_until has_lines 1 out && job=$(submit gridstat --json | jq -r ".[] | select(.name == \"waits\").job") &&
    withdraw_key && drop_connections && test_exits $launcher 125 && wait_until has_no_coordinator && has_refused 1 &&
    restore_key && touch "$marks/waits" &&
    submit gridattach "$job" >out && test_lines out before after && no_process_left
'

test_expect_success 'a detached job tries once, and so does each command, up to three' '
    job=$(submit gridrun --detach -hosts ssh://s0 -n 1 ./gated detached) &&
    wait_until submit gridfetch "$job" --to early log &&
    withdraw_key && drop_connections && wait_until has_no_coordinator && has_refused 1 &&
    test_expect_code 125 submit gridattach "$job" >out 2>err && test_grep "Permission denied" err && has_refused 2 &&
    for poll in 1 2 3 4 5; do
        test "$(submit gridstat --brief "$job")" = running && wait_until has_no_coordinator || return
    done &&
    has_refused 3 &&
    test_expect_code 125 submit gridattach "$job" >out 2>err && test_grep "gridstat --site ssh://s0" err
'

test_expect_success 'after a login that works, the job is taken up again' '
    restore_key && submit gridstat --site ssh://s0 && test "$(submit gridstat --brief "$job")" = running &&
    withdraw_key && test_must_fail submit gridfetch "$job" --to late log 2>err && test_grep "Permission denied" err &&
    has_refused 1 && restore_key &&
    touch "$marks/detached" && submit gridattach "$job" >out && test_lines out before after && no_process_left
'

# start_other_sshd OPTION...: on port 2119 of s0, in place of the last.
start_other_sshd() {
    { [ ! -e "$WORK/sshd/other.pid" ] || stop_daemon "$WORK/sshd/other"; } &&
        start_daemon "$WORK/sshd/other" exec_on s0 root /usr/sbin/sshd -D -e -f /dev/null -p 2119 -h /run/host_key \
            -o AuthorizedKeysFile=/run/authorized_keys -o PidFile=none -o "SetEnv=PATH=$LAB_PATH" "$@" &&
        await_log "$WORK/sshd/other" "Server listening"
}

test_expect_success 'instructions are shown while the login waits, and that time does not count' '
    echo "Approve this login at https://login.example.org/1234" >"$LAB_PUBLIC/banner" &&
    start_other_sshd -o Banner="$LAB_PUBLIC/banner" \
        -o ForceCommand="until [ -e $marks/approved ]; do sleep 0.05; done; eval \"\$SSH_ORIGINAL_COMMAND\"" &&
    background exec_on user "$LAB_ACCOUNT" gridrun --connect-timeout 4 -hosts ssh://s0:2119 -n 1 true 2>err && launcher=$! &&
    wait_until grep -q "site ssh://s0:2119: Approve this login" err && sleep 5 && touch "$marks/approved" &&
    test_exits $launcher 0 && test "$(wc -l <err)" = 1
'

test_expect_success "the real cause reaches the user from a closed account, and from behind a bastion" '
    start_other_sshd -o ForceCommand=/usr/sbin/nologin &&
    test_expect_code 125 submit gridrun -hosts ssh://s0:2119 -n 1 true 2>err && test_grep "log in: This account is" err &&
    submit sh -c "printf \"Host behind\nHostName 127.0.0.1\nPort 1\nProxyJump s1\n\" >>~/.ssh/config" &&
    test_expect_code 125 submit gridrun -hosts ssh://behind -n 1 true 2>err && test_grep "log in: .*Connection refused" err
'

test_expect_success 'what ssh says before a question is shown with it' '
    start_other_sshd -o Banner="$LAB_PUBLIC/banner" &&
    submit ssh-keygen -q -p -N sesame -f "/home/$LAB_ACCOUNT/.ssh/id_ed25519" && mkfifo keys && exec 9<>keys &&
    background exec_on user "$LAB_ACCOUNT" script -qec "gridrun -hosts ssh://s0:2119 -n 1 true" /dev/null <keys >screen &&
    wait_until grep -q passphrase screen && test_grep "Approve this login" screen &&
    echo sesame >&9 && test_exits $! 0 && no_process_left
'

test_done
