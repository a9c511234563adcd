#!/bin/bash
test_description='unchanged programs get grids placed by site, and can split by site'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

# run_at PROGRAM CONTACT:COUNT...
run_at() {
    local part job=+
    for part in "${@:2}"; do
        job+=$(subjob "${part%:*}" "${part#*:}" "$WORK/$1")
    done
    gridrun --timeout 60 --local "$job" >out
}

# Site a has ranks 0, 2, 3 and 4, and site b has 1 and 5. The best for b is a row at one end.
check_two_sites() {
    run_at "$1" a:1 b:1 a:3 b:1 &&
        test_lines out "kept: 0 1 2 3 4 5" {placed,mapped}": 0 4 1 2 3 5" "small: 0 - 1 2 3 -" \
            "large: refused" "sites: 3 1 2 1 0 0" "some: 3 - 2 1 0 0"
}

test_expect_success 'grids are reordered only if allowed, and the info hint splits by site' '
    build_program grids && check_two_sites grids
'

test_expect_success MPICH5 'the same holds for MPICH 5' '
    build_for_mpich5 grids && check_two_sites grids5
'

test_expect_success 'within one site the order stays' '
    run_at grids a:6 &&
    test_lines out {kept,placed,mapped}": 0 1 2 3 4 5" "small: 0 1 2 3 - -" "large: refused" \
        "sites: 5 4 3 2 1 0" "some: 4 - 3 2 1 0"
'

test_expect_success 'both Fortran bindings are reordered' '
    build_program grid_f08 && run_at grid_f08 a:1 b:1 a:1 b:1 &&
    test_lines out "0: 0 0" "1: 2 2" "2: 1 1" "3: 3 3"
'

test_expect_success 'reordering spares the WAN in a halo exchange' '
    compile_mpi "$SOURCE_DIR/bench/halo-mpi.c" halo &&
    for reorder in 0 1; do
        gridrun --timeout 60 --local=2 --report $reorder.json -n 8 ./halo $reorder 0 1048576 1 2 4 || return
    done &&
    mebibytes="[.pairs[] | select(.route == \"tcp\").bytes] | add / 1048576 | floor" &&
    test_json 0.json "$mebibytes == 8" && test_json 1.json "$mebibytes == 4"
'

test_done
