# shellcheck shell=bash
# For tests of the library that is loaded into ranks. Source it after harness.sh.

# conda-forge's MPICH 5 with mpi4py, which scripts/install-deps adds if it finds micromamba.
MPICH5=${GRIDRUN_MPICH5:-$SOURCE_DIR/build-mpich5}
[ ! -x "$MPICH5/bin/mpicc" ] || test_set_prereq MPICH5

# build_for_mpich5 NAME: make ./NAME5 from tests/programs/NAME.c.
build_for_mpich5() {
    local program
    program=$(compile_cached gcc "$SOURCE_DIR/tests/programs/$1.c" -D_GNU_SOURCE -pthread \
        -I"$MPICH5/include" -L"$MPICH5/lib" -Wl,-rpath,"$MPICH5/lib" -lmpi) &&
        install -m 755 "$program" "${1}5"
}

# run_cases GRIDRUN-ARGUMENT...: run a program that uses cases.h, and keep its output in ./cases.
run_cases() {
    rm -f cases && gridrun --timeout 60 "$@" >cases && test_grep ' ok$' cases
}

# passed CASE...
passed() {
    local name
    for name; do
        test_grep "^$name ok$" cases || return
    done
}
