#!/bin/bash
test_description='Grid Engine: its queue, and running inside one of its jobs'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/grid_engine.sh"
skip_all_unless_root
test_have_prereq GRID_ENGINE || skip_all_tests 'scripts/install-deps unpacks Grid Engine'

all_is_released() {
    wait_until grid_engine_is_idle s0 && no_process_left
}

test_expect_success 'the cluster starts' '
    lab_start 2 2 0 nat && grid_engine_start s0 && build_program hello &&
    home=$WORK/homes/s0/$LAB_ACCOUNT && mkdir -p "$home/.config/gridrun" &&
    { echo "[environment]" && grid_engine_variables s0; } >"$home/.config/gridrun/agent.conf"
'

test_expect_success 'inside a job, every slot gets a rank, through qrsh' '
    cp hello "$home" && echo "export PATH=$LAB_PATH MINE=mine; gridrun sh -c \"./hello && echo \\\$(hostname) \\\$MINE\"" |
        (exec_with_grid_engine s0 s0 "$LAB_ACCOUNT" qsub -V -sync y -S /bin/sh -j y -o out -pe pairs 4) &&
    test_lines "$home/out" "rank "{0..3}" of 4 at local0, sum 6" s0n{0,0,1,1}" mine" &&
    wait_until grep -q ":1\.s0n[01]:" "$LAB_PUBLIC/sge-s0/default/common/accounting" && all_is_released
'

test_expect_success 'a job spans its queue and another site' '
    submit gridrun --report report.json -hosts ssh://s0/sge:5,ssh://s1/fork:1 --queue all.q ./hello >out &&
    test_grep "rank 4 of 6 at s0" out && test_grep "rank 5 of 6 at s1" out &&
    test_json report.json "([.ranks[:5][].node] | unique) == [\"s0n0\", \"s0n1\"] and .subjobs[0].scheduler_id == \"2\"" &&
    all_is_released && test -z "$(ls "$home/.local/state/gridrun/nodes")"
'

test_expect_success 'the parallel environment suits the request, and one slot needs none' '
    submit gridrun -hosts ssh://s0/sge -n 4 -ppn 2 --queue short --walltime 2m sh -c "echo \$(hostname) \$PE \$QUEUE" >out &&
    test_lines out s0n{0,0,1,1}" pairs short" &&
    submit gridrun -hosts ssh://s0/sge -n 1 sh -c "echo \${PE-none}" >out && test_lines out none && all_is_released
'

test_expect_success 'what can never run fails at once, in a dry run too' '
    submit gridrun --dry-run -hosts ssh://s0/sge -n 8 true 2>err && test_grep "Grid Engine would take the job" err &&
    for dry in "" --dry-run; do
        test_expect_code 125 submit gridrun $dry -hosts ssh://s0/sge -n 99 true 2>err && test_grep "only offers 16 slots|no suitable queues" err &&
        test_expect_code 125 submit gridrun $dry -hosts ssh://s0/sge -n 6 -ppn 3 true 2>err &&
        test_grep "no parallel environment" err || return 1
    done && all_is_released
'

test_expect_success 'a queued script holds no key, and an interrupt takes it out of the queue' '
    background exec_on user "$LAB_ACCOUNT" gridrun -v --begin +1h -hosts ssh://s0/sge -n 2 true 2>err && job=$! &&
    wait_until grep -qs "is waiting for" err && key=$(jq -r .node.key "$home"/.local/state/gridrun/nodes/*.key) &&
    test ${#key} = 64 && grep -q -e --hold "$LAB_PUBLIC"/sge-s0/spool/qmaster/job_scripts/* &&
    ! grep -r "$key" "$LAB_PUBLIC/sge-s0/spool" && kill -INT $job && test_exits $job 130 && all_is_released
'

test_expect_success 'qdel ends the job everywhere' '
    background exec_on user "$LAB_ACCOUNT" gridrun -hosts ssh://s0/sge:5,ssh://s1/fork:1 sh -c "echo up; exec sleep 99" >out 2>err &&
    job=$! && wait_until has_lines 6 out && grid_engine s0 qdel -u "$LAB_ACCOUNT" && test_exits $job 125 &&
    test_grep "^gridrun: site s0: " err && all_is_released
'

test_done
