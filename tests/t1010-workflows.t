#!/bin/bash
test_description='the example workflows, under Snakemake and in plain shell'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

EXAMPLES=$SOURCE_DIR/examples/workflows

# enter FOLDER FILE: a new folder of the user's that holds a copy of this example.
enter() {
    install -d -o "$LAB_UID" "$1" && cp "$EXAMPLES/$2" "$1" && cd "$1" || return
}

has_sums() {
    test "$(cat sums/10.txt sums/100.txt | xargs)" = '55 5050'
}

# With CI set, Snakemake asks about its jobs every second, and not every ten.
CLUSTER=(env CI=true snakemake --jobs 4 --cluster 'gridrun --detach --name {rule} -hosts s0 -n 1'
    --cluster-status 'gridstat --brief' --cluster-cancel gridcancel)

last_job_is() {
    submit gridstat --json >jobs.json && test_json jobs.json "last | $1"
}

test_expect_success 'two sites are up' '
    lab_start 2 0 10 nat && lab_start_site s0 mapped fork && lab_start_site s1 self fork
'

test_expect_success 'rules that call gridrun work in a folder that the sites cannot see' '
    enter $WORK/submit/staged staged/Snakefile && ! on s0 test -e "$PWD" && ! on s1 test -e "$PWD" &&
    submit snakemake --cores 2 --config hosts=s0,s1 "sizes=[10,100]" && has_sums && no_process_left
'

test_expect_success 'one that fails is reported as failed' '
    test_expect_code 1 submit snakemake --cores 2 --config hosts=s0,s1 "sizes=[many]" 2>err &&
    test_grep "Error in rule numbers" err && test_grep "seq: invalid" err && test ! -e sums/many.txt
'

test_expect_success 'Snakemake submits rules as detached jobs' '
    enter $LAB_PUBLIC/cluster cluster/Snakefile &&
    submit "${CLUSTER[@]}" --config "sizes=[10,100]" && has_sums &&
    last_job_is ".name == \"sum\" and .state == \"done\"" && no_process_left
'

test_expect_success 'one that fails is reported as failed' '
    test_expect_code 1 submit "${CLUSTER[@]}" --config "sizes=[many]" 2>err &&
    test_grep "Error in rule sum" err && test ! -e sums/many.txt && last_job_is ".exit_code == 1"
'

# It logs a submission before it has noted the job, but asks about it only afterwards.
test_expect_success 'interrupting Snakemake cancels its jobs' '
    background exec_on user $LAB_ACCOUNT "${CLUSTER[@]}" --config "sizes=[99999999999]" \
        --cluster-status "touch $PWD/asked; gridstat --brief" 2>err && flow=$! &&
    WAIT_LIMIT=60 wait_until test -e asked && kill -INT $flow &&
    WAIT_LIMIT=60 wait_until is_gone $flow &&
    wait_until last_job_is ".reason == \"cancelled\"" && no_process_left
'

test_expect_success 'the shell workflow brings its results home, or fails as its job did' '
    enter $WORK/submit/shell sweep.sh && submit ./sweep.sh s1 10 100 && has_sums &&
    test_expect_code 1 submit ./sweep.sh s1 many 2>err && test_grep "exited with status 1" err &&
    no_process_left
'

test_done
