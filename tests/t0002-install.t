#!/bin/bash
test_description='an installed gridrun stands alone, wherever it is moved'
. "$(dirname "$0")/lib/harness.sh"

run_example() {
    PATH=/usr/bin:/bin "$1/bin/gridrun" --local=2 -n 3 ./pi >out &&
        test_grep '^rank 2 of 3 is at site local1$' out &&
        test_grep '^pi is about 3\.141592653' out
}

test_expect_success 'it runs an MPI job from a moved prefix' '
    compile_mpi "$SOURCE_DIR/examples/pi.c" pi &&
    install_into "$WORK" && mv gridrun moved &&
    run_example "$WORK/moved"
'

test_expect_success 'its helper and rank library come from that prefix' '
    moved/bin/gridrun --local=2 -n 2 sh -c "readlink /proc/\$PPID/exe; cat /proc/\$\$/maps" >out &&
    test_grep "^$WORK/moved/" out &&
    test_grep " $WORK/moved/.*\.so$" out &&
    ! grep -F "$BUILD_DIR/" out
'

test_expect_success 'it runs through a symbolic link' '
    mkdir -p links/bin && ln -s "$WORK/moved/bin/gridrun" links/bin/ &&
    run_example "$WORK/links"
'

test_expect_success 'the prefix may hold a space' '
    mv moved "my programs" &&
    run_example "$WORK/my programs"
'

test_done
