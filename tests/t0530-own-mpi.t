#!/bin/bash
test_description='at one site a program runs on its own MPI, whichever that is'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

use_loopback_for_mpis
run() {
    gridrun --timeout 60 --local "$@"
}

while read -r mpi name; do
    test_expect_success "${mpi^^}" "$name makes one world, and the report names it" '
        build_with $mpi census &&
        run --report report -n 2 ./census-$mpi : -n 1 ./census-$mpi >out &&
        test_grep "^3 ranks on 1 nodes, sum ok, 001$" out &&
        test_json report ".mpi == \"direct\" and (.subjobs[1].mpi | startswith(\"$name\"))"
    '
done <<'END'
mpich MPICH 4.0
mpich3 MPICH 3.4
mpich5 MPICH 5.
mvapich MVAPICH 4.1
impi Intel(R) MPI Library 20
openmpi Open MPI v4.1
openmpi5 Open MPI v5.
END

test_expect_success MPICH5 'so does MPICH on libfabric' '
    run -n 3 -genv MPIR_CVAR_CH4_NETMOD ofi ./census-mpich5 >out &&
    test_grep "^3 ranks on 1 nodes, sum ok" out
'

for mpi in openmpi openmpi5; do
    test_expect_success "${mpi^^}" "$mpi starts behind a script, and leaves nothing in memory" '
        run -n 2 sh -c "./census-$mpi && echo \$GRIDRUN_LEFTOVERS" >out 2>err &&
        test_grep "^2 ranks on 1 nodes, sum ok" out && test_must_be_empty err &&
        prefix=$(grep -m 1 ^/dev/shm/gridrun- out) && no_process_left && ! compgen -G "$prefix*"
    '

    test_expect_success "${mpi^^}" "$mpi: an abort or an early exit ends the job" '
        test_expect_code 7 run -n 2 ./census-$mpi abort 2>err &&
        test_grep "rank 1 .* aborted the job with code 7" err &&
        test_expect_code 1 run -n 2 ./census-$mpi leave 2>err &&
        test_grep "rank 1 .* without calling MPI_Finalize" err && no_process_left
    '

    test_expect_success "${mpi^^}" "$mpi is not left to run as worlds of one rank" '
        test_expect_code 125 run -n 2 env -u PMI_FD ./census-$mpi >out 2>err &&
        test_grep "would start on its own" err && test_must_be_empty out && no_process_left
    '
done

test_expect_success 'Open MPI 4 fails behind a script that drops LD_PRELOAD' '
    ! run -n 2 env -u LD_PRELOAD ./census-openmpi >out 2>err && test_must_be_empty out
'

test_expect_success OPENMPI5 'so does Open MPI 5, also when it is called through ctypes' '
    ! run -n 2 env -u LD_PRELOAD ./census-openmpi5 >out 2>err && test_must_be_empty out &&
    test_grep "gridrun_needs_LD_PRELOAD" err &&
    ! run -n 2 python3 -c "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).MPI_Init(None, None))" \
        "$SOURCE_DIR/build-openmpi5/lib/libmpi.so" >out 2>err && test_must_be_empty out &&
    test_grep "gridrun_needs_.*ctypes" err
'

test_expect_success OPENMPI5 'but a rank can start it with its own mpirun' '
    run -n 1 true : -n 1 "$SOURCE_DIR/build-openmpi5/bin/mpirun" --allow-run-as-root --oversubscribe \
        -n 3 ./census-openmpi5 >out && test_grep "^3 ranks on 1 nodes, sum ok" out
'

test_expect_success OPENMPI5 'a session of Open MPI makes a communicator' '
    build_with openmpi5 session_sum && run -n 3 ./session_sum-openmpi5 >out && test_grep "^sum 3$" out
'

test_expect_success 'a rank that never starts Open MPI does not leave the others waiting' '
    test_expect_code 1 run -n 1 ./census-openmpi : -n 1 true 2>err &&
    test_grep "rank 1 .* without calling MPI_Finalize" err && no_process_left
'

test_expect_success 'a second program of Open MPI in a rank is refused' '
    test_expect_code 125 run -n 2 sh -c "./census-openmpi; ./census-openmpi" 2>err &&
    test_grep "a second program.* started MPI" err && no_process_left
'

test_expect_success 'two MPIs at one site are refused' '
    test_expect_code 125 run -n 1 ./census-openmpi : -n 1 ./census-mpich >out 2>err &&
    test_grep "some ranks use .* and others .*; build a site.s programs with one MPI" err &&
    test_must_be_empty out && no_process_left
'

test_expect_success 'a PMIx server that cannot start fails the job' '
    test_expect_code 125 run -n 2 -genv PMIX_MCA_psec absent ./census-openmpi 2>err &&
    test_grep "the PMIx server failed" err && no_process_left
'

test_expect_success 'a program of MPICH gets one library, and no PMIx server' '
    background run -n 2 ./census-mpich pause >out && job=$! && wait_until grep -q paused out &&
    rank=$(cut -d " " -f 2 out) &&
    grep -o "libgridrun.*\|libpmi.*" "/proc/$rank/maps" | sort -u >libraries &&
    ps -o comm= --ppid "$(ps -o ppid= "$rank" | xargs)" | sort -u >children &&
    kill "$rank" && test_expect_code 143 wait $job &&
    test_lines libraries libgridrun-rank.so && test_lines children census-mpich
'

test_expect_success 'a PMI-2 client starts, also behind a script' '
    gcc -o pmi2 "$SOURCE_DIR/tests/programs/pmi2_client.c" -lpmi2 &&
    run -n 2 ./pmi2 : -n 1 sh -c ./pmi2 >out &&
    test_lines out {0,1,2}" of 3: (vector,(0,1,3)), led by 0"
'

test_expect_success 'a PMI-2 client can abort' '
    test_expect_code 1 run -n 2 ./pmi2 "no fabric" 2>err &&
    test_grep "^no fabric" err && test_grep "rank 0 .* aborted" err
'

test_done
