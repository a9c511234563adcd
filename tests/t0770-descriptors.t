#!/bin/bash
test_description='a low limit on open files is raised, or reported before any rank starts'
. "$(dirname "$0")/lib/harness.sh"

# Stands in for ssh: runs the remote command here, under the limits in ./node-limit.
write_ssh() {
    cat >ssh-here <<END && chmod +x ssh-here
#!/bin/bash
exec prlimit --nofile="\$(cat $WORK/node-limit)" sh -c "\${*: -1}"
END
}

# limit_site SOFT:HARD SOFT:HARD: start the site "far" with these on its head, and on its node.
limit_site() {
    echo "$2" >node-limit && pids=$(list_tethers) &&
        { [ ! -e far/agent.pid ] || stop_site far; } && kill_all <<<"$pids" &&
        start_daemon far/agent prlimit --nofile="$1" gridagent --config far/agent.conf &&
        await_log far/agent 'listening on' && { machine_file 24 far && machine_file 1 near; } >sites
}

# runs [COMMAND...]: 24 ranks at one site, and one at another.
runs() {
    rm -f ran && "$@" timeout -s KILL 60 gridrun -f sites -n 25 sh -c "echo >>$WORK/ran" &&
        test "$(wc -l <ran)" = 25
}

# refused PATTERN [COMMAND...]
refused() {
    test_expect_code 125 runs "${@:2}" 2>err && test_grep "^gridrun: $1; .*have the limit raised$" err &&
        no_process_left && test ! -e ran
}

test_expect_success 'soft limits are raised by gridrun, the manager and the helper' '
    make_identity && start_site near && write_ssh && make_site far &&
    site_set far jobmanager backend ssh && site_set far jobmanager nodes here:24 &&
    site_set far jobmanager remote_shell "$WORK/ssh-here" &&
    limit_site 16:256 16:256 && runs prlimit --nofile=16:256
'

test_expect_success 'the hard limit of gridrun' '
    refused "it needs 32 open files, and its hard limit .* is 16" prlimit --nofile=16 &&
    refused "this job needs 36 open files, and its hard limit .* is 35" prlimit --nofile=35 &&
    runs prlimit --nofile=36
'

test_expect_success 'that of the manager' '
    limit_site 40 40 && refused "site far: the job.s manager needs 60 open files, .* is 40"
'

test_expect_success 'that of the helper' '
    limit_site 256 16 && refused "site far: node here.*: the helper needs 40 open files, .* is 16" &&
    limit_site 256 80 && refused "site far: node here: the helper needs 136 open files, .* is 80"
'

test_expect_success 'what the helper and a manager of local ranks ask for is enough' '
    limit_site 256 136 && runs &&
    test_expect_code 125 prlimit --nofile=100 gridrun --local=2 -n 48 true 2>err &&
    test_grep "manager needs 108 open files" err &&
    prlimit --nofile=136 gridrun --local=2 -n 48 true &&
    test_expect_code 125 prlimit --nofile=136 gridrun --mpi carried --local=2 -n 48 true 2>err &&
    test_grep "the helper needs 160 open files" err &&
    prlimit --nofile=160 gridrun --mpi carried --local=2 -n 48 true
'

test_done
