#!/bin/bash
test_description='ranks of any language start, wait and end cleanly'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

test_expect_success 'the programs build' '
    build_program relay && build_program relay_f08 && build_program late_receive &&
    build_program waiting
'

test_expect_success 'C and mpi_f08 ranks make one job' '
    gridrun --timeout 60 --local=2 -n 1 ./relay : -n 2 ./relay_f08 : -n 1 ./relay >out &&
    printf "%s sum 6\n" "0 C got 3" "1 Fortran got 0" "2 Fortran got 1" "3 C got 2" >wanted &&
    sort out | test_cmp wanted -
'

test_expect_success 'a wrapper script may run other programs around the MPI one' '
    printf "#!/bin/sh\ndate && ./relay | cat && date\n" >wrapper && chmod +x wrapper &&
    gridrun --timeout 60 --local=2 -n 2 ./wrapper >out &&
    test_grep "^1 C got 0 sum 1$" out
'

for sites in 1 2; do
    test_expect_success "$sites site(s): a program may use UCX by itself beside MPI" '
        build_program own_ucx -lucp -lucs &&
        gridrun --timeout 30 --local=$sites -n 2 ./own_ucx >out &&
        test_grep "got 42" out
    '
done

test_expect_success 'a rank whose wrapper drops the library fails the job, and says so' '
    test_expect_code 125 gridrun --timeout 60 --local=2 -n 1 ./relay : \
        -n 1 env -u LD_PRELOAD ./relay 2>err &&
    test_grep "keep LD_PRELOAD" err
'

test_expect_success 'a rank whose wrapper drops the gateway fails the job, and says so' '
    test_expect_code 125 gridrun --timeout 60 --local=2 -n 2 \
        env -u GRIDRUN_GATEWAY_FD ./relay 2>err &&
    test_grep "connection to its gateway was closed" err
'

# Over TCP, MPICH 4.0 on its own hangs in MPI_Finalize in about half of such runs.
for sites in 1 2; do
    test_expect_success "$sites site(s): MPI_Finalize waits for a late receiver, and does not hang" '
        for run in 1 2 3; do
            gridrun --timeout 30 --local=$sites -genv UCX_TLS tcp,self -n 8 ./late_receive >out &&
            test_grep "all received" out || return 1
        done
    '
done

test_expect_success 'a job that routes keeps the transports that cannot wake a rank' '
    gridrun --timeout 60 --local=2 -genv UCX_TLS self -n 2 ./relay
'

test_expect_success 'a rank that waits sleeps, and one that polls does not' '
    run_cases --local=2 -n 2 ./waiting && passed waiting_sleeps polling_does_not
'

test_done
