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

test_done
