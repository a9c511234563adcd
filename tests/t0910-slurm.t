#!/bin/bash
test_description='the slurm back end, on real clusters behind NAT'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# start_job OPTION...: gridrun -v, as $job.
start_job() {
    rm -f report.json
    background exec_on user "$LAB_ACCOUNT" gridrun -v --report report.json "$@" >out 2>err
    job=$!
}

# start_sleepers [OPTION...]: a rank on each node of s0, and one at s1. Sets $id for s0.
start_sleepers() {
    start_job -hosts s0:2,s1:1 -n 3 -ppn 1 "$@" sh -c 'echo up; exec sleep 99'
    wait_until has_lines 3 out && id=$(slurm s0 squeue -h -o %i)
}

# start_behind_others [OPTION...]: a job at s0 and at s1, which others fill.
start_behind_others() {
    [ -n "$(slurm s1 squeue -h -n others -t running)" ] ||
        slurm s1 salloc --no-shell -J others -N 2 --exclusive || return
    start_job -hosts s0:1,s1:1 -n 2 "$@" echo ran
}

# The same, and wait until it is queued at s1 and has nodes at s0.
queue_behind_others() {
    start_behind_others "$@" && wait_until grep -qs 'site s1: scheduler job [0-9]* is waiting for free nodes' err &&
        wait_until grep -q 'site s0: scheduler job [0-9]* is waiting for the other sites' err
}

has_no_job_of_ours() {
    [ -z "$(slurm s0 squeue -h && slurm s1 squeue -h -u "$LAB_UID")" ]
}

all_is_released() {
    wait_until has_no_job_of_ours && no_process_left
}

# ends_as STATUS REASON PATTERN
ends_as() {
    test_exits "$job" "$1" && test_json report.json ".reason == \"$2\"" &&
        test_grep "^gridrun: $3" err && all_is_released
}

# show_allocation: what Slurm knows of the last job at s0, a word a line, in ./allocation.
show_allocation() {
    slurm s0 scontrol show job "$(jq -r '.subjobs[0].scheduler_id' report.json)" |
        tr -s ' ' '\n' >allocation
}

# allocation_has WORD...
allocation_has() {
    local word
    show_allocation || return
    for word; do
        test_grep -x "$word" allocation || return
    done
}

# Nodes go back to Slurm after gridrun has returned, and until then a job would be placed elsewhere.
at_s0() {
    wait_until slurm_is_idle s0 && submit gridrun --report report.json -hosts s0 "$@"
}

# A rank that takes longer over its checkpoint than gridrun's own SIGTERM would let it.
SAVE_ON_TERM='trap "sleep 2; mkdir saved; hostname >saved/$(hostname); exit" TERM; echo up; sleep 299 & wait'

# Slurm looks for jobs that are past their time only twice a minute. So one runs at s2 beside the
# other tests, which are not to mind its processes, and the last test sees how it ended.
# Its status goes to a file, since by then its process id may be another's.
run_overdue_job() {
    submit gridrun --report overdue.json -hosts s2 -n 1 -wdir /tmp --out saved=overdue.saved \
        sh -c "$SAVE_ON_TERM"
    echo $? >overdue.status
}

start_overdue_job() {
    background run_overdue_job >overdue.out 2>overdue.err
    wait_until has_lines 1 overdue.out && slurm s2 scontrol update job 1 EndTime=now+1 &&
        list_descendants >processes && cut -d ' ' -f 1 processes >>"$WORK/.daemons"
}

test_expect_success 'the clusters start' '
    lab_start 3 2 20 nat && slurm_start s2 && slurm_start s0 && slurm_start s1 &&
    slurm_start_site s2 self && slurm_start_site s0 mapped && slurm_start_site s1 self &&
    start_overdue_job
'

test_expect_success 'one MPI job runs across two clusters, on nodes that Slurm chose' '
    build_program hello &&
    submit gridrun --report report.json -hosts s0:5,s1:1 -n 6 ./hello >out &&
    test_grep "rank 4 of 6 at s0" out && test_grep "rank 5 of 6 at s1" out &&
    test_json report.json "[.ranks[].node] == [\"s0n0\", \"s0n0\", \"s0n0\", \"s0n0\", \"s0n1\", \"s1n0\"]" &&
    test_json report.json "all(.subjobs[]; (.scheduler_id | tonumber) > 0 and .waiting_for == null)" &&
    all_is_released && allocation_has NumTasks=5 JobState=COMPLETED "UserId=.*\($LAB_UID\)"
'

test_expect_success 'every request maps to the allocation, and ranks see their CPUs' '
    at_s0 -n 4 -ppn 2 --cpus-per-rank 2 --mem-per-rank 300M --queue short --project physics \
        --walltime 90s --scheduler-arg --comment=mine \
        sh -c "echo \$SLURM_CPUS_ON_NODE \$SLURM_CPUS_PER_TASK \$OMP_NUM_THREADS \${SLURM_PROCID-none}" >out &&
    test_lines out "4 2 2 none"{,,,} &&
    allocation_has NumNodes=2 NumTasks=4 CPUs/Task=2 MinMemoryCPU=150M Partition=short \
        Account=physics TimeLimit=00:02:00 Comment=mine
'

test_expect_success 'each rank sees GPUs of its own' '
    at_s0 -n 3 --gpus-per-rank 1 sh -c "echo \$(hostname) \$CUDA_VISIBLE_DEVICES" >out &&
    test_lines out "s0n0 0" "s0n0 1" "s0n1 0" &&
    at_s0 -n 2 --gpus-per-rank 2 printenv CUDA_VISIBLE_DEVICES >out &&
    test_lines out 0,1 0,1
'

test_expect_success 'the sub-jobs of a site share one allocation' '
    wait_until slurm_is_idle s0 && submit gridrun --report report.json \
        "+ $(subjob s0 1 /bin/hostname) $(subjob s0 3 /bin/hostname "(hostCount=2)")" >out &&
    test_json report.json ".subjobs[0].scheduler_id == .subjobs[1].scheduler_id" &&
    test_lines out s0n0 s0n0 s0n1 s0n1 && allocation_has NumNodes=2 &&
    test_expect_code 125 at_s0 -n 1 --queue main true : -hosts s0 -n 1 --queue short true 2>err &&
    test_grep "both \"main\" and \"short\" as the queue" err
'

test_expect_success 'a scheduler argument may ask for more than the ranks need, but not for less' '
    at_s0 -n 1 --scheduler-arg --ntasks=5 hostname >out && test_lines out s0n0 &&
    allocation_has NumNodes=2 &&
    test_expect_code 125 at_s0 -n 2 --scheduler-arg --ntasks=1 true 2>err &&
    test_grep "a scheduler argument has changed what Slurm granted" err
'

test_expect_success 'the commands of Slurm are looked up in the PATH that the site sets' '
    mkdir "$LAB_PUBLIC/bin" && ln -s /bin/false "$LAB_PUBLIC/bin/sbatch" &&
    site_set s0 environment PATH "$LAB_PUBLIC/bin:/usr/bin:/bin" && stop_site s0 &&
    lab_start_site s0 && test_expect_code 125 at_s0 --dry-run -n 1 true 2>err &&
    test_grep "Slurm would give it no nodes" err && rm "$LAB_PUBLIC/bin/sbatch" &&
    at_s0 --dry-run -n 1 true
'

test_expect_success 'what Slurm refuses, or would never start, fails at once with the reason' '
    test_expect_code 125 at_s0 -n 1 --queue nowhere true 2>err &&
    test_grep "^gridrun: site s0: .*invalid partition specified: nowhere" err &&
    test_expect_code 125 at_s0 -n 9 true 2>err && test_grep "would never start" err &&
    test_expect_code 125 at_s0 -n 1 --queue short --walltime 1h true 2>err &&
    test_grep "would never start" err &&
    test_expect_code 127 at_s0 -n 1 no-such-program 2>err && test_grep "node s0n0" err &&
    all_is_released
'

test_expect_success 'text stays text, and no scheduler argument becomes a command' '
    text="\$(touch\${IFS}/tmp/ran);\`touch\${IFS}/tmp/ran\`" &&
    at_s0 -n 1 --scheduler-arg "--comment=$text" true &&
    show_allocation && grep -Fx "Comment=$text" allocation &&
    test_expect_code 125 at_s0 -n 1 --queue "$text" true &&
    test_expect_code 125 at_s0 -n 1 --scheduler-arg touch --scheduler-arg /tmp/ran true 2>err &&
    test_grep "\"touch\" is no option of sbatch" err &&
    test ! -e "$WORK/tmps/s0/ran" &&
    test_expect_code 125 at_s0 -n 1 --scheduler-arg --no-shell true && all_is_released
'

test_expect_success 'the barrier waits for a queue, says why, and does not count that as starting' '
    queue_behind_others --start-timeout 6s &&
    wait_until grep -rqs "\"waiting_for\": \"free nodes" "$WORK/s1/spool" &&
    sleep 7.5 && test_must_be_empty out &&
    slurm s1 scancel -n others && test_exits $job 0 && test_lines out ran ran && all_is_released
'

test_expect_success 'a wait past --queue-timeout releases every allocation' '
    start_behind_others --queue-timeout 3s &&
    ends_as 125 timeout "site s1: .*still queued, waiting for free nodes.*--queue-timeout" &&
    test_json report.json ".subjobs[1].waiting_for == \"free nodes (Resources)\"" &&
    test_must_be_empty out
'

test_expect_success 'a dry run checks a full queue without waiting in it' '
    submit gridrun --dry-run -hosts s1 -n 2 true 2>err &&
    test_grep "site s1 can run its part; Slurm expects it to start at" err &&
    test_expect_code 125 submit gridrun --dry-run -hosts s1 -n 2 --queue nowhere true 2>err &&
    test_grep "invalid partition" err &&
    test_expect_code 125 submit gridrun --dry-run -hosts s1 -n 99 true &&
    test_expect_code 125 submit gridrun --dry-run -hosts s1 -n 1 --queue short --walltime 6m true 2>err &&
    test_grep "allows jobs 5 minutes" err && all_is_released
'

test_expect_success 'an interrupt, or scancel of the queued part, releases every allocation' '
    queue_behind_others && kill -INT $job && ends_as 130 cancelled "the job was interrupted" &&
    queue_behind_others && slurm s1 scancel -u $LAB_UID &&
    ends_as 143 cancelled "site s1: Slurm job [0-9]+ was cancelled"
'

test_expect_success 'so does the death of the managers, of a queued part and of one with nodes' '
    queue_behind_others && list_leftovers >processes &&
    kill -KILL $(awk "/ sbatch --parsable / { print \$1 }" processes | xargs ps -o ppid= -p) &&
    test_exits $job 125 && all_is_released && slurm s1 scancel -n others
'

test_expect_success 'scancel of a running job is reported as that' '
    start_sleepers && slurm s0 scancel $id &&
    ends_as 143 cancelled "site s0: Slurm job $id was cancelled at the site"
'

test_expect_success 'outputs on the disks of the nodes still come home, with what the ranks then save' '
    start_job -hosts s0 -n 2 -ppn 1 -wdir /tmp --out saved sh -c "$SAVE_ON_TERM" &&
    wait_until has_lines 2 out && slurm s0 scancel -u $LAB_UID &&
    ends_as 143 cancelled "site s0: Slurm job [0-9]+ was cancelled at the site" &&
    cat saved/* >all && test_lines all s0n0 s0n1
'

test_expect_success 'if the helpers are killed outright, what they held is named with its place' '
    start_job -hosts s0 -n 2 -ppn 1 -wdir /tmp --out held sh -c "touch held; echo up; exec sleep 99" &&
    wait_until has_lines 2 out && slurm s0 scancel -s KILL $(slurm s0 squeue -h -s -o %i | grep -v batch) &&
    ends_as 125 node "site s0: node s0n[01]" &&
    test_grep "cannot bring /tmp/held from nodes s0n0, s0n1, " err && as_user s0n1 test -e /tmp/held
'

test_expect_success 'preemption is reported as that' '
    start_sleepers && slurm s0 srun -p urgent -N 2 --exclusive true &&
    ends_as 143 preempted "site s0: Slurm job $id was preempted"
'

test_expect_success 'running out of memory is reported as that' '
    start_job -hosts s0 -n 1 --mem-per-rank 40M dd if=/dev/zero of=/dev/null bs=80M &&
    ends_as 137 memory "site s0: Slurm job [0-9]+ ran out of memory"
'

test_expect_success 'the failure of a rank is still its own' '
    start_job -hosts s0 -n 2 sh -c "[ \$PMI_RANK = 0 ] || exit 3; sleep 0.5; echo finished" &&
    ends_as 3 exit "site s0: rank 1 on s0n0 exited with status 3" && test_lines out finished &&
    start_job -hosts s0 -n 2 sh -c "[ \$PMI_RANK = 0 ] || kill -KILL \$\$; sleep 99" &&
    ends_as 137 signal "site s0: rank 1 on s0n0 was killed by SIGKILL"
'

test_expect_success 'a failed node is named' '
    start_sleepers && slurm s0 scontrol update nodename=s0n1 state=down reason=test &&
    ends_as 125 node "site s0: Slurm job $id lost a node, s0n1"
'

test_expect_success 'a time limit of Slurm is exit status 124, and outputs come from the node' '
    WAIT_LIMIT=60 wait_until has_lines 1 overdue.status && test_lines overdue.status 124 &&
    test_json overdue.json ".reason == \"timeout\"" &&
    test_grep "^gridrun: site s2: Slurm job 1 reached its time limit" overdue.err &&
    cat overdue.saved/* >all && test_grep -x "s2n[01]" all &&
    wait_until slurm_is_idle s2
'

test_done
