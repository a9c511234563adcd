#!/bin/bash
test_description='one-sided calls and threads across sites'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

test_expect_success 'the programs build' '
    build_program windows && build_program threads
'

# With three ranks, one is alone at its site and can reach no window but its own directly.
for layout in '-n 4' '-n 3' '--route tcp -n 3'; do
    test_expect_success "windows work with fences, atomics and locks: $layout" '
        run_cases --local=2 $layout ./windows && passed fences counter locks
    '
done

test_expect_success 'a window may begin at any address, within one site too' '
    for layout in "--local=2 -n 4" "--local=2 --route tcp -n 3" "--local -n 2" "--local -n 1"; do
        run_cases $layout ./windows any_base || return 1
    done
'

test_expect_success 'threads send side by side, and beside one that waits' '
    run_cases --local=2 -n 4 ./threads && passed side_by_side beside_a_sleeper
'

test_done
