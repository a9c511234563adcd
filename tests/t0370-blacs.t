#!/bin/bash
test_description='the BLACS tester passes across two sites'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"

testers=$(echo /usr/lib/*/scalapack/mpich-tests)
[ -d "$testers" ] || skip_all_tests 'scalapack-mpi-test is not installed'

test_expect_success 'two personal agents start' '
    make_identity && start_site north && start_site south &&
    machine_file 2 north south >sites &&
    cp -L "$testers"/BLACS/*.dat .
'

# The tester's last act is to check that MPI_Abort(-1) ends the job.
for tester in xCbtest xFbtest; do
    test_expect_success "$tester fails no test on 2 + 2 ranks" '
        test_expect_code 255 gridrun -f sites -wdir "$PWD" -genv GFORTRAN_UNBUFFERED_ALL y \
            --report report.json -n 4 "$testers/$tester" >out &&
        test_grep "The final auxiliary test is for BLACS_ABORT" out &&
        grep -E "TESTS;.* FAILED" out >totals && has_lines 22 totals &&
        ! grep -vE " 0 FAILED" totals && ! grep -E "ERROR|FAILED +[A-Z]" out &&
        test_json report.json ".reason == \"abort\"" &&
        no_process_left
    '
done

test_done
