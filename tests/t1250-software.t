#!/bin/bash
test_description='--software sends a tree once'
test_time_limit=300
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"
skip_all_unless_root

# run ARGUMENT...: at s0, with the report in ./report.
run() {
    submit gridrun --report report -hosts ssh://s0 "$@" >out
}

trees() {
    find "$WORK/homes/s0/$LAB_ACCOUNT/gridrun/.software" -mindepth 1 -maxdepth 1 | wc -l
}

test_expect_success 'a tree with a script that names it, and a program that is linked to it' '
    lab_start 1 1 0 nat && mkdir -p env/{bin,lib} && cp /bin/dash env/bin/shell &&
    printf "#!$PWD/env/bin/shell\ncat $PWD/env/lib/word\n" >env/bin/date && chmod +x env/bin/date && echo one >env/lib/word &&
    echo "int answer(void) { return 42; }" | gcc -shared -fPIC -xc - -o env/lib/libanswer.so &&
    echo "int answer(void); int main(void) { return answer(); }" |
        gcc -xc - -o linked -Lenv/lib -lanswer -Wl,-rpath,"$PWD/env/lib"
'

test_expect_success 'its bin comes first, its scripts work, and the next job sends nothing' '
    run -n 1 --software env date && test_lines out one && test_json report ".subjobs[0].staged_bytes > 0" &&
    mkdir env/lib/__pycache__ && touch env/lib/__pycache__/new &&
    run -n 1 --software ./env/ date && test_lines out one && test_json report ".subjobs[0].staged_bytes == 0" &&
    test "$(trees)" = 1 && test_expect_code 42 run -n 1 --software env ./linked
'

test_expect_success 'a changed tree is kept beside the old, also when two jobs and two segments bring it' '
    echo two >env/lib/word &&
    background exec_on user "$LAB_ACCOUNT" gridrun -hosts ssh://s0 -n 1 --software env date >other && other=$! &&
    run -n 1 --software env date : -hosts ssh://s0 -n 1 date && test_exits $other 0 &&
    test_lines out two two && test_lines other two && test "$(trees)" = 2
'

test_expect_success 'a dry run finds a program in it, and this machine uses it in place' '
    echo three >env/lib/word && run --dry-run -n 1 --software env shell &&
    submit gridrun -n 1 --software env sh -c "command -v shell" >out && test_lines out "$PWD/env/bin/shell"
'

test_expect_success 'mistakes are named, and a missing Python leads here' '
    test_expect_code 125 run -n 1 --software absent true 2>err && test_grep "absent.*--software" err &&
    test_expect_code 125 run -n 1 --software linked true 2>err && test_grep "not a folder" err &&
    test_expect_code 127 run -n 1 python9 2>err && test_grep -e "--software" err && no_process_left
'

test_expect_success MPICH5 'a conda environment runs mpi4py at a site that cannot see it' '
    mkdir conda && on user mount --bind "$MPICH5" "$PWD/conda" && lab_hide s0 "$(realpath "$MPICH5")" &&
    run -n 2 --software conda python -c "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1))" &&
    test_lines out 2 2
'

test_expect_success 'a node that does not share the folder gets a copy' '
    lab_hide s0n0 /home && printf "[jobmanager]\nbackend = ssh\nnodes = s0n0\nkeep_open = 0\n" |
        submit ssh s0 "mkdir -p .config/gridrun && cat >.config/gridrun/agent.conf" &&
    test_expect_code 42 run -n 1 -wdir /tmp --software env ./linked && no_process_left
'

test_done
