#!/bin/bash
test_description='Slurm clusters with rules, reached by ssh: queues that differ, and no laptop'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

S0=ssh://s0/slurm S1=ssh://s1/slurm

start_job() {
    background exec_on user "$LAB_ACCOUNT" gridrun -v --report report.json "$@" >out 2>err
    job=$!
}

# fill SITE [OPTION...]: another user's job takes the whole cluster.
fill() {
    slurm "$1" sbatch -o /dev/null -J others -N 2 --exclusive "${@:2}" --wrap 'sleep 999' &&
        wait_until has_jobs "$1" 1 -n others -t running
}

# has_jobs SITE COUNT SQUEUE-OPTION...
has_jobs() {
    [ "$(slurm "$1" squeue -h "${@:3}" | wc -l)" = "$2" ]
}

is_deferred() {
    slurm "$1" squeue -h -u "$LAB_UID" -o %r | grep -qx BeginTime
}

all_is_released() {
    wait_until has_jobs s0 0 && wait_until has_jobs s1 0 && wait_until has_jobs s2 0 && no_process_left
}

# set_up_site SITE: only batch jobs are allowed. Nodes reach only the ports of its head that Slurm itself needs, and the sites
# reach each other there too.
set_up_site() {
    local config=$WORK/homes/$1/$LAB_ACCOUNT/.config/gridrun
    mkdir -p "$LAB_PUBLIC/slurm-$1" && cat >"$LAB_PUBLIC/slurm-$1/job_submit.lua" <<END || return
function slurm_job_submit(job) return job.script and slurm.SUCCESS or slurm.ERROR end
function slurm_job_modify() return slurm.SUCCESS end
END
    SLURM_SETTINGS=$'SrunPortRange=61000-61050\nJobSubmitPlugins=lua' slurm_start "$1" && mkdir -p "$config" &&
        printf '[environment]\nSLURM_CONF = %s\n' "$(slurm_conf "$1")" >"$config/agent.conf" &&
        on "$1" nft 'add table ip centre; add chain ip centre input { type filter hook input priority 1; };
            add rule ip centre input iifname != lo ct state new tcp dport != { 22, 6817, 61000-61050 } drop'
}

test_expect_success 'the clusters start' '
    lab_start 3 2 0 open && set_up_site s0 && set_up_site s1 && set_up_site s2 && build_program hello &&
    ! slurm s0 salloc true && submit gridrun --dry-run -hosts $S0 true
'

test_expect_success 'a batch job finds its head at a port that Slurm itself uses' '
    submit gridrun --report report.json -hosts $S0:5,$S1:1 --walltime 2m ./hello >out &&
    test_grep "rank 5 of 6 at s1" out && slurm s0 scontrol show job "$(jq -r ".subjobs[0].scheduler_id" report.json)" >job && test_grep BatchFlag=1 job &&
    test_grep TimeLimit=00:07:00 job && test_json report.json "all(.subjobs[]; .idle_seconds > 0)" &&
    all_is_released
'

test_expect_success 'at another port it does not, and the message names the setting' '
    mkdir -p config/gridrun && printf "[closed]\ncontact = $S0\nports = 50000-50001\n" >config/gridrun/sites.conf &&
    test_expect_code 125 submit XDG_CONFIG_HOME="$PWD/config" gridrun -hosts closed true 2>err &&
    test_grep "cannot reach its head at .*port 5000[01].*ports" err && all_is_released
'

test_expect_success 'time for the wait is not asked of a queue that has none to spare' '
    submit gridrun -hosts $S0 --queue short --walltime 5m true : -hosts $S1 true && all_is_released
'

test_expect_success 'GPU ranks go where Slurm granted the GPUs' '
    slurm s0 sbatch -o /dev/null -J others -w s0n0 --gpus=1 --wrap "sleep 999" &&
    wait_until has_jobs s0 1 -t running &&
    submit gridrun -hosts $S0 -n 3 --gpus-per-rank 1 sh -c "echo \$(hostname) \$CUDA_VISIBLE_DEVICES" >out &&
    test_lines out "s0n0 1" "s0n1 0" "s0n1 1" && slurm s0 scancel -n others && all_is_released
'

test_expect_success 'early sites give their nodes back until the late one is due, or has its own' '
    fill s1 -t 30 && start_job -hosts $S0:1,$S1:1,ssh://s2/slurm:1 ./hello &&
    wait_until is_deferred s0 && wait_until is_deferred s2 &&
    due=$(slurm s1 env SLURM_TIME_FORMAT=%s squeue -h -n others -o %e) &&
    begin=$(slurm s0 env SLURM_TIME_FORMAT=%s squeue -h -t pending -O EligibleTime) &&
    test $((begin - due)) -gt -60 && test $((begin - due)) -lt 60 &&
    wait_until has_jobs s0 0 -t running &&
    slurm s1 scancel -n others && test_exits $job 0 && test_grep "rank 1 of 3 at s1" out && all_is_released
'

test_expect_success 'the sites start a queued job by themselves' '
    fill s1 -t 30 &&
    id=$(submit gridrun --detach --lease 5 -hosts $S0:1,$S1:1 sh -c "touch ~/ran; echo ran" 2>err) &&
    test_must_be_empty err && wait_until is_deferred s0 && lab cut user && sleep 7 &&
    slurm s1 scancel -n others && WAIT_LIMIT=60 wait_until test -e "$WORK/homes/s0/$LAB_ACCOUNT/ran" &&
    wait_until test -e "$WORK/homes/s1/$LAB_ACCOUNT/ran" && lab heal user &&
    submit gridattach $id >out && test_lines out ran ran &&
    submit gridstat --json $id >report.json && test_json report.json ".state == \"done\" and .started != null" &&
    all_is_released
'

test_expect_success '--begin holds back a site with a queue, and one without' '
    start=$(($(date +%s) + 4)) &&
    submit gridrun --begin "$(date -d @$start "+%F %T")" --queue-timeout 3 -hosts here date +%s >out &&
    test "$(cat out)" -ge $start &&
    start_job --begin +1h -hosts $S0 true && wait_until is_deferred s0 && kill -INT $job && test_exits $job 130 &&
    test_expect_code 125 submit gridrun --begin soon true 2>err && test_grep "is not a moment" err && all_is_released
'

test_done
