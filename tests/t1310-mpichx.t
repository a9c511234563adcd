#!/bin/bash
test_description='programs read their topology through mpichx.h'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

export PKG_CONFIG_PATH=$WORK/gridrun/lib/pkgconfig

# link_with COMPILER SOURCE OUTPUT [FLAG...]: against the installed library, as a user would.
link_with() {
    local flags
    read -ra flags < <(pkg-config --define-prefix --cflags --libs mpichx) &&
        "$1" -o "$3" "$SOURCE_DIR/$2" "${flags[@]}" "${@:4}"
}

# ranks_at CONTACT COUNT [LAN]: a sub-job of ./colors.
ranks_at() {
    subjob "$1" "$2" "$WORK/colors" "${3:+(environment=(GLOBUS_LAN_ID $3))}"
}

test_expect_success 'programs build with what pkg-config says' '
    install_into "$WORK" &&
    link_with mpicc.mpich tests/programs/colors.c colors &&
    link_with mpicc.mpich examples/topology.c example
'

test_expect_success 'every intracommunicator has colours of its own, in the order of its ranks' '
    gridrun --timeout 60 --local \
        "+ $(ranks_at a 1 campus) $(ranks_at b 2) $(ranks_at c 1 campus) $(ranks_at b 1)" >out &&
    test_lines out "world: 0000 0111 0111 0022 0111" "copy: 0000 0111 0111 0022 0111" \
        "reversed: 0000 0111 0000 0000 0122" "merged: 0000 0111 0111 0111 0022" "self: 0000" \
        "site: 0000" "site: 0000 0000 0000" "site: 0000"
'

test_expect_success 'LANs that share a site are one, and over TCP there are three levels' '
    gridrun --timeout 60 --local --route tcp \
        "+ $(ranks_at a 1 x) $(ranks_at b 1 y) $(ranks_at c 1 z) $(ranks_at d 1 x) $(ranks_at d 1 z)" >out &&
    test_grep "^world: 000 011 002 003 003$" out
'

test_expect_success 'a program that uses only sessions has them too' '
    gridrun --timeout 60 --local=2 -n 2 ./colors 1 >out &&
    test_lines out "session: 0000 0111"
'

test_expect_success 'alone and under mpiexec, a program is at one site' '
    timeout 60 ./colors >out && test_grep "^world: 0000$" out &&
    timeout 60 mpiexec.mpich -n 2 ./colors >out &&
    test_grep "^world: 0000 0000$" out && test_grep "^site: 0000 0000$" out
'

test_expect_success 'a module that is opened privately may link the library' '
    link_with mpicc.mpich tests/programs/colors.c colors.so -shared -fPIC &&
    cc -o load-module "$SOURCE_DIR/tests/programs/load-module.c" &&
    gridrun --timeout 60 --local=2 -n 2 ./load-module "$WORK/colors.so" >out &&
    test_grep "^world: 0000 0111$" out &&
    timeout 60 ./load-module ./colors.so >out && test_grep "^world: 0000$" out
'

test_expect_success MPICH5 'the same library serves MPICH 5, also when MPI starts twice' '
    link_with gcc tests/programs/colors.c colors5 \
        -I"$MPICH5/include" -L"$MPICH5/lib" -Wl,-rpath,"$MPICH5/lib" -lmpi &&
    timeout 60 ./colors5 >out && test_grep "^world: 0000$" out &&
    gridrun --timeout 60 --local=2 -n 3 ./colors5 >out &&
    test_grep "^merged: 0000 0111 0000$" out && test_grep "^site: 0000 0000$" out &&
    gridrun --timeout 60 --local=2 -n 2 ./colors5 2 >out &&
    test_lines out "session: 0000 0111" "session: 0000 0111"
'

test_expect_success 'the example runs at sites that have no copy of the library' '
    rm gridrun/lib/libmpichx.* && test_expect_code 127 ./example &&
    gridrun --timeout 60 --local=2 -n 3 ./example >out &&
    test_lines out "rank "{0,1}": LAN 0, site 0, vendor MPI within the site" \
        "rank 2: LAN 1, site 1, vendor MPI within the site" "the ranks add up to 3"
'

test_done
