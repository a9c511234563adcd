#!/bin/bash
test_description='the same build of gridrun runs MPICH 5 and mpi4py'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

test_have_prereq MPICH5 || skip_all_tests "there is no MPICH 5 in $MPICH5"

test_expect_success 'the programs build' '
    for name in messages windows threads waiting sessions relay late_receive; do
        build_for_mpich5 $name || return 1
    done &&
    build_program relay
'

test_expect_success 'point-to-point messages work on mixed routes' '
    run_cases --local=2 -n 4 ./messages5 && passed intercommunicator
'

test_expect_success 'a wildcard receive finds a message that came before it' '
    run_cases --local=2 -n 4 ./messages5 early_wildcard && passed early_wildcard
'

test_expect_success 'windows work on mixed routes' '
    run_cases --local=2 -n 3 ./windows5 && passed fences counter locks any_base
'

test_expect_success 'threads work with one worker and with several' '
    for workers in 1 4; do
        run_cases --local=2 -genv MPIR_CVAR_CH4_NUM_VCIS $workers -n 4 ./threads5 &&
        passed side_by_side beside_a_sleeper || return 1
    done
'

test_expect_success 'a rank that shares its node sleeps when it waits, and not when it polls' '
    run_cases --local=2 -n 3 ./waiting5 && passed waiting_sleeps polling_does_not
'

test_expect_success 'MPI_Finalize completes a send whose request was freed' '
    gridrun --timeout 30 --local=2 -n 2 ./late_receive5 >out &&
    test_grep "all received" out
'

test_expect_success 'MPI can be started again after it has ended' '
    gridrun --timeout 60 --local=2 -n 4 ./sessions5 >out &&
    test_grep "round 2 sum 6" out
'

# Only a newer gfortran can read MPICH 5's modules. So the Fortran program is built with the
# system's MPICH, and finds the library of MPICH 5 under that one's name.
test_expect_success 'C, mpi_f08 and Python ranks make one job, on either route' '
    build_program relay_f08 && mkdir lib5 &&
    ln -s "$MPICH5"/lib/lib*.so.* lib5 && ln -s libmpifort.so.12 lib5/libmpichfort.so.12 &&
    for route in auto tcp; do
        set -- -n 1 ./relay5 : -n 1 -env LD_LIBRARY_PATH "$PWD/lib5" ./relay_f08 : \
            -n 1 "$MPICH5/bin/python" "$SOURCE_DIR/tests/programs/relay.py" &&
        gridrun --timeout 60 --local=2 --route $route "$@" : "$@" >out &&
        test_lines out "0 C got 5 sum 15" "1 Fortran got 0 sum 15" "2 Python got 1 sum 15" \
            "3 C got 2 sum 15" "4 Fortran got 3 sum 15" "5 Python got 4 sum 15" || return 1
    done
'

for sites in 1 2; do
    test_expect_success "$sites site(s): ranks of different MPICH versions cannot be direct" '
        test_expect_code 125 gridrun --timeout 60 --mpi direct --local=$sites \
            -n 2 ./relay : -n 2 ./relay5 >out 2>err &&
        test_grep "MPICH (4\..* 5\.|5\..* 4\.).*(with one MPI|leave out --mpi direct)" err &&
        test_must_be_empty out
    '
done

test_done
