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

# conda-forge's other MPIs, each with a prerequisite of its name in capitals. Intel's comes without
# headers, and borrows those of the MPICH whose interface it has.
for name in mpich3 openmpi5 mvapich; do
    [ ! -e "$SOURCE_DIR/build-$name/lib/libmpi.so" ] || test_set_prereq "${name^^}"
done
[ ! -e "$SOURCE_DIR/build-impi/lib/libmpi.so" ] || ! test_have_prereq MPICH3 || test_set_prereq IMPI
test_set_prereq MPICH
test_set_prereq OPENMPI

# use_loopback_for_mpis: export what the MPIs need to start here, and to keep to loopback.
use_loopback_for_mpis() {
    export I_MPI_ROOT=$SOURCE_DIR/build-impi FI_PROVIDER_PATH=$SOURCE_DIR/build-impi/lib \
        FI_PROVIDER=tcp FI_TCP_IFACE=lo UCX_NET_DEVICES=lo OMPI_MCA_btl_tcp_if_include=lo \
        MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=lo
    # The others of Open MPI 5 sleep for a second as they start.
    export OMPI_MCA_btl=self,vader,tcp OMPI_MCA_pml=ob1
}

# build_with MPI NAME: make ./NAME-MPI from tests/programs/NAME.c. MPI is Debian's mpich or openmpi,
# or mpich3, mpich5, openmpi5, mvapich or impi.
build_with() {
    local source=$SOURCE_DIR/tests/programs/$2.c prefix=$SOURCE_DIR/build-$1 headers program
    case $1 in
    mpich | openmpi)
        MPI=$1 compile_mpi "$source" "$2-$1"
        return
        ;;
    mpich5) prefix=$MPICH5 ;;
    impi) headers=$SOURCE_DIR/build-mpich3/include ;;
    esac
    program=$(compile_cached gcc "$source" -D_GNU_SOURCE -pthread -I"${headers:-$prefix/include}" \
        -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi -lm) && install -m 755 "$program" "$2-$1"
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
