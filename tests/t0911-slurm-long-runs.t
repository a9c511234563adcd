#!/bin/bash
test_description='long runs on real Slurm: its time limits, a pre-emption and a lost node'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/lammps.sh"
skip_all_unless_root

# Slurm's shortest limit is a minute. With such a grace, the warning comes within five seconds.
SHORTENED=(--grace 45 --signal USR1@10)

test_expect_success 'two clusters start, whose queues allow a minute' '
    lab_start 2 2 10 nat && for site in s0 s1; do
        slurm_start $site && slurm_start_site $site self && slurm $site scontrol update partition=main MaxTime=1 || return
    done
'

# It has no handler for SIGTERM, and takes longer to save than a rank is given when a job fails.
SAVE='trap "sleep 2; mkdir -p ck; echo saved >ck/$PMI_RANK; exit" USR1
    cat ck/$PMI_RANK 2>/dev/null && exit; echo up; while :; do sleep 1 & wait; done'

# start_savers: two ranks at s0, on the disks of its nodes, and one at s1.
start_savers() {
    rm -rf ck report.json
    background exec_on user "$LAB_ACCOUNT" gridrun --report report.json -hosts s0:2,s1:1 -n 3 -ppn 1 \
        --signal USR1@8 --checkpoint ck --retries 1 sh -c "$SAVE" >out 2>err
    job=$!
    wait_until has_lines 3 out
}

survives_preemption() {
    start_savers && slurm s0 srun -p urgent -N 2 --exclusive true && test_exits "$job" 0 &&
        test_lines out up up up saved saved saved &&
        test_json report.json '.attempts == 2 and .earlier[0].reason == "preempted"'
}

test_expect_success 'at a pre-emption every rank of every site is warned, and the job queues again' '
    lab_hide s0n0 /home && lab_hide s0n1 /home && survives_preemption
'

test_expect_success 'also where Slurm gives notice with SIGTERM' '
    slurm s0 scontrol update partition=main GraceTime=20 && survives_preemption
'

test_expect_success 'scancel is not retried' '
    start_savers && slurm s0 scancel -u $LAB_UID && test_exits $job 143 &&
    test_json report.json ".attempts == 1 and .reason == \"cancelled\"" && test_lines ck/2 saved
'

test_expect_success 'the SIGTERM of a pre-emption does not hide a checkpoint that was being written' '
    background exec_on user $LAB_ACCOUNT gridrun -hosts s1 -n 1 --checkpoint ck \
        sh -c "echo up; exec sleep 99 >ck/2" >out 2>err && job=$! && wait_until has_lines 1 out &&
    wait_until test ! -s "$WORK"/homes/s1/$LAB_ACCOUNT/gridrun/*/ck/2 &&
    slurm s1 srun -p urgent -N 2 --exclusive true && test_exits $job 143 &&
    test_grep "while .*/ck/2 was being written" err && test_lines ck/2 saved
'

# This runs examples/lammps/melt on examples/lammps/in.melt. bench/long-run is the same at full length.
test_expect_success 'LAMMPS crosses the limit of the queue and a lost node, with the result of an unbroken run' '
    melt_unbroken 300 && melt_start 300 "${SHORTENED[@]}" --retries 20 && job=$! &&
    melt_await_attempt 1 && melt_lose_node s0 && test_exits $job 0 && cmp final.dump unbroken/final.dump &&
    test_json report.json "any(.earlier[]; .reason == \"timeout\" and .setback == null)" &&
    test_json report.json "any(.earlier[]; .reason == \"node\")"
'

test_done
