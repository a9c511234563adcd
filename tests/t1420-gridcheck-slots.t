#!/bin/bash
test_description='gridcheck does not blame a site for being smaller than its tester'
test_time_limit=600
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/gridcheck.sh"
skip_all_unless_root

compgen -G '/usr/lib/*/scalapack/mpich-tests/xCbtest' >/dev/null && test_set_prereq BLACS

gridcheck() {
    submit gridcheck "$@"
}

# passes TESTER ARGUMENT...: and that is the tester that ran.
passes() {
    gridcheck --json "${@:2}" >found.json && test_json found.json ".passed and .tester == \"$1\""
}

# Slurm's node has 4 CPUs.
test_expect_success 'ssh sites of three slots and of one, and a Slurm site of one node' '
    lab_start 3 1 0 nat && lab_start_site s0 self ssh 3 && lab_start_site s1 self ssh 1 &&
    slurm_start s2 && slurm_start_site s2 self
'

test_expect_success 'one site passes, whichever tester it has' '
    passes traffic -hosts s0 && results_are skip &&
    passes traffic -hosts s1 && results_are skip &&
    test_json found.json "any(.checks[]; .detail == \"1 rank on 1 node\")" &&
    passes traffic -hosts s2 --cpus-per-rank 4 && results_are skip
'

test_expect_success 'so does a pair' '
    passes traffic -hosts s1,s2 && results_are skip
'

test_expect_success 'each part of a job asks only for its own CPUs' '
    passes traffic --tester traffic "+$(subjob s0 1 true "(cpus_per_rank=2)") $(subjob s0 1 true)"
'

test_expect_success 'slots that the user asked for are still owed' '
    blames backend s1 "do not fit" -hosts s1:2 -n 2
'

test_expect_success BLACS 'the tester of BLACS, if asked for, runs where it fits' '
    passes blacs -hosts s0,s2 --tester blacs && results_are skip vendor-route &&
    test_json found.json "any(.checks[]; .result == \"skip\" and .sites == [\"s0\"]
        and (.detail | test(\"its 4 ranks.*3 slots\")))" &&
    test_expect_code 125 gridcheck -hosts s0 --tester blacs 2>err &&
    test_grep "could not start its 4 ranks.*--tester traffic" err
'

test_expect_success 'a program that needs all its ranks is skipped where they do not fit' '
    passes program -hosts s0:2,s2:3 -n 5 -- sh -c "test \$PMI_SIZE = 5" &&
    results_are skip vendor-route vendor-route
'

test_expect_success 'if it then fails, the verdict says what was not tried' '
    blames tcp-route "" "no room.*--tester traffic" -hosts s0:2,s1:1 -n 3 -- \
        sh -c "test \$GRIDRUN_SITE = s0"
'

test_done
