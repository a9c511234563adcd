#!/bin/bash
test_description='a carried program gets the MPI that it was built for, in every language'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

[ -e "$BUILD_DIR/libgridrun-front.so" ] || skip_all_tests 'this build has no carrier'
use_loopback_for_mpis
# Open MPI then starts without looking for fabrics.
export OMPI_MCA_pml=ob1
DEBIAN_LIBRARIES=$(pkg-config --variable=libdir mpich)

carry() {
    gridrun --timeout 60 --mpi carried "$@"
}

# carry_cases CARRIER GRIDRUN-ARGUMENT...: with each rank as if on a node of its own, so that all
# that stays in a site takes the link. The program is last.
carry_cases() {
    run_cases --mpi carried -genv MPIR_CVAR_NOLOCAL 1 "${@:2:$#-2}" ./with-carrier "$1" "${@: -1}"
}

seal() {
    "$BUILD_DIR/transport/rank/carrier/seal" "$1" "$BUILD_DIR/libgridrun-core.so" "$2"
}

# lend_libraries PREFIX: put that MPICH's libraries in ./lent, under the names of Debian's. Its own
# modules would need a newer gfortran.
lend_libraries() {
    local part
    rm -rf lent && mkdir lent && ln -s "$1"/lib/lib*.so.* lent || return
    for part in '' fort cxx; do
        ln -sf "libmpi$part.so.12" "lent/libmpich$part.so.12" || return
    done
}

list_functions() {
    nm -D --defined-only "$1" | awk '$2 ~ /[TW]/ && $3 ~ /^P?MPIX?_[A-Z].*[a-z]/ { print $3 }' |
        grep -v '_f\(08\)\?$' | sort -u
}

test_expect_success 'the programs build' '
    for mpi in mpich openmpi; do
        for name in abi link messages; do
            build_with $mpi $name || return 1
        done &&
        MPI=$mpi compile_mpi "$SOURCE_DIR/tests/programs/bindings.f90" fortran-$mpi &&
        install "$(compile_cached mpicxx.$mpi "$SOURCE_DIR/tests/programs/bindings.cc" -w)" \
            cxx-$mpi || return 1
    done &&
    build_with openmpi windows && build_with openmpi threads && build_with openmpi relay &&
    printf "%s\n" "#!/bin/sh" "GRIDRUN_CARRIER=\$PWD/\$1.so exec \$2" >with-carrier &&
    chmod +x with-carrier
'

test_expect_success 'any MPICH on UCX can be sealed, and then needs only the core and libc' '
    seal "$DEBIAN_LIBRARIES/libmpich.so.12" debian.so >out && test_grep "^4\." out &&
    readelf -d debian.so | grep -E "NEEDED|SONAME" >needs && test_grep gridrun.so needs &&
    test_expect_code 1 grep -Ev "gridrun.so|libc.so|ld" needs &&
    ln -s "$BUILD_DIR/libgridrun-carrier.so" built.so
'

test_expect_success 'another library is refused as a carrier' '
    test_expect_code 1 seal "$DEBIAN_LIBRARIES/libmpi.so.40" wrong.so 2>err &&
    test_grep "does not use UCX.*--with-carrier" err &&
    head -c 100000 debian.so >cut.so && test_expect_code 1 seal cut.so wrong.so 2>err &&
    test_grep "no whole shared library" err
'

test_expect_success 'the front exports every function of every MPI here' '
    list_functions "$BUILD_DIR/libgridrun-front.so" >exported &&
    for library in "$DEBIAN_LIBRARIES"/{libmpich.so.12,libmpi.so.40} "$SOURCE_DIR"/build-*/lib/libmpi.so; do
        [ -e "$library" ] || continue
        list_functions "$library" >theirs && test_grep "^MPI_Send$" theirs &&
        comm -23 theirs exported >missing && test_must_be_empty missing || return 1
    done
'

for carrier in built debian; do
    test_expect_success "$carrier carrier: constants, handles and callbacks keep their meaning" '
        run_cases --mpi carried --local=2 -n 2 ./with-carrier $carrier ./abi-openmpi : \
            -n 1 ./with-carrier $carrier ./abi-mpich && passed special_ranks errors files
    '

    test_expect_success "$carrier carrier: mpif.h, mpi, mpi_f08 and C++ work with both ABIs" '
        for language in fortran cxx; do
            run_cases --mpi carried --local=2 -n 1 ./with-carrier $carrier ./$language-openmpi : \
                -n 1 ./with-carrier $carrier ./$language-mpich || return 1
        done
    '

    test_expect_success "$carrier carrier: messages and windows take the link and the gateways" '
        carry_cases $carrier --local=2 -n 4 ./messages-openmpi && passed intercommunicator &&
        carry_cases $carrier --local=2 -n 3 ./windows-openmpi && passed fences locks
    '

    test_expect_success MPICH5 "$carrier carrier: the Fortran and C++ libraries of MPICH 5 work" '
        lend_libraries "$MPICH5" && build_program relay_f08 &&
        carry --local=2 -n 1 -env LD_LIBRARY_PATH "$PWD/lent" ./with-carrier $carrier ./relay_f08 : \
            -n 1 ./with-carrier $carrier ./relay-openmpi >out &&
        test_lines out "0 Fortran got 1 sum 1" "1 C got 0 sum 1" &&
        run_cases --mpi carried --local -n 2 -env LD_LIBRARY_PATH "$PWD/lent" \
            ./with-carrier $carrier ./cxx-mpich
    '
done

for mpi in mpich openmpi; do
    test_expect_success "the link keeps order and content at its edges, over $mpi" '
        carry_cases built --local -n 2 ./link-$mpi && passed tags_come_round accumulates_in_order
    '
done

test_expect_success 'a send that cannot be cancelled is left to be received' '
    for sites in 1 2; do
        run_cases --mpi carried --local=$sites -n 2 ./link-mpich cancelled_send || return
    done
'

test_expect_success 'a graph gets the edges that other sites name, carried or not' '
    run_cases --local=2 -n 2 ./link-openmpi graph_from_edges &&
    run_cases --local=2 -n 3 ./link-mpich graph_from_edges
'

test_expect_success 'threads share the link' '
    carry_cases built --local=2 -n 4 ./threads-openmpi && passed side_by_side
'

test_expect_success OPENMPI5 'Open MPI 5 has the same ABI' '
    build_with openmpi5 abi && carry_cases built --local=2 -n 3 ./abi-openmpi5 && passed files
'

test_expect_success OPENMPI5 'the Fortran libraries of Open MPI 5 work' '
    run_cases --mpi carried --report report --local=2 -n 3 \
        -env LD_LIBRARY_PATH "$SOURCE_DIR/build-openmpi5/lib" ./fortran-openmpi &&
    test_json report ".subjobs[0].mpi | startswith(\"Open MPI v5\")"
'

test_expect_success MPICH3 'the C++ library of MPICH 3 works' '
    lend_libraries "$SOURCE_DIR/build-mpich3" &&
    run_cases --mpi carried --local -n 2 -env LD_LIBRARY_PATH "$PWD/lent" ./cxx-mpich
'

test_expect_success MPICH5 'Python loads its MPI late, and out of sight' '
    carry --local=2 -n 2 "$MPICH5/bin/python" "$SOURCE_DIR/tests/programs/relay.py" : \
        -n 1 ./relay-openmpi >out &&
    test_lines out "0 Python got 2 sum 3" "1 Python got 0 sum 3" "2 C got 1 sum 3"
'

test_expect_success 'a profiling tool sees the calls of the program, and none of the link' '
    tool=$SOURCE_DIR/tests/programs/counting-tool.c &&
    mpicc.mpich -shared -fPIC -o libtool.so "$tool" &&
    mpicc.mpich -o linked "$SOURCE_DIR/tests/programs/relay.c" "$tool" &&
    mpicc.mpich -o shared "$SOURCE_DIR/tests/programs/relay.c" "$PWD/libtool.so" &&
    carry --local -n 1 ./linked : -n 1 ./shared >out &&
    test "$(grep -c "the tool saw 1 reduction and 0 other calls" out)" = 2
'

test_expect_success 'sessions can follow one another' '
    build_program sessions && carry --local=2 -n 4 ./sessions >out && test_grep "round 2 sum 6" out
'

test_expect_success 'a carrier that cannot be loaded is named' '
    test_expect_code 125 carry --local -n 1 ./with-carrier absent ./relay-openmpi 2>err &&
    test_grep "cannot load.*absent.so" err
'

test_expect_success 'a second MPI program in a rank is refused' '
    test_expect_code 125 carry --local -n 2 sh -c "./relay-openmpi; ./relay-openmpi" 2>err &&
    test_grep "a second program" err
'

test_expect_success 'a program that a rank starts with mpiexec is left to its own MPI' '
    build_program relay && carry --local -n 1 mpiexec.mpich -n 2 ./relay >out &&
    test_lines out "0 C got 1 sum 1" "1 C got 0 sum 1" && no_process_left
'

test_done
