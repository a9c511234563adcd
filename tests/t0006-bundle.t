#!/bin/bash
test_description='the bundle runs wherever it is unpacked'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"
. "$SOURCE_DIR/tests/lib/roots.sh"

grep -q '^SANITIZER_FLAGS = *$' "$BUILD_DIR/Makefile" || skip_all_tests 'a bundle has no sanitizers'
sysroot=$(echo "$ROOTS"/glibc-2.28/*/sysroot)
[ ! -d "$ROOTS/bullseye" ] || test_set_prereq BULLSEYE
[ ! -d "$sysroot" ] || test_set_prereq SYSROOT

# inside ROOT COMMAND...: in a copy of that system, with our folder and conda-forge's MPICH.
inside() {
    unshare --mount sh -ec '
        mkdir -p system && mount -t tmpfs tmpfs system && mkdir system/root system/upper system/work
        mount -t overlay overlay -o "lowerdir=$1,upperdir=system/upper,workdir=system/work" system/root
        for folder in /dev /proc /sys; do mount --mkdir --rbind $folder system/root$folder; done
        for folder in "$PWD" "$2"; do [ ! -d "$folder" ] || mount --mkdir --bind "$folder" "system/root$folder"; done
        [ ! -d additions ] || cp -r additions/. system/root
        shift 2
        exec unshare --root=system/root --wd="$PWD" "$@"' sh "$1" "$MPICH5" "${@:2}"
}

test_expect_success 'it runs a job on two sites, from a folder with a blank in its name' '
    mkdir "my tools" && tar -xf "$("$SOURCE_DIR/scripts/bundle" "$BUILD_DIR")" -C "my tools" &&
    bin=$(echo "$WORK/my tools"/*/bin) && build_program hello &&
    PATH=/usr/bin:/bin "$bin/gridrun" --local=2 -n 2 ./hello >out && test_grep "rank 1 of 2 at local1" out &&
    "$bin/gridrun" -n 1 sh -c "cat /proc/\$PPID/maps" >out && test_grep "my tools/.*/lib/libcrypto" out &&
    "$bin/../libexec/gridrun/mpiexec" -n 1 sh -c "cat /proc/[0-9]*/cmdline; :" >out 2>/dev/null &&
    test_grep -a "my tools/.*/\.real/mpiexec" out && no_process_left
'

test_expect_success ROOT,BULLSEYE "on an older system, that system's name service finds accounts" '
    mkdir -p additions/{etc,var/lib/extrausers} && echo "passwd: files extrausers" >additions/etc/nsswitch.conf &&
    echo "remote:x:52121:52121::/home/remote:/bin/sh" >additions/var/lib/extrausers/passwd &&
    make_identity && make_site north &&
    inside "$ROOTS/bullseye" "$bin/gridadmin" map --config north/agent.conf /CN=Known remote 2>err && ! grep "no account" err &&
    inside "$ROOTS/bullseye" "$bin/gridadmin" map --config north/agent.conf /CN=Other absent 2>err && test_grep "no account absent" err &&
    rm -r additions
'

test_expect_success ROOT,SYSROOT,MPICH5 'on glibc 2.28 it runs an MPI job, directly and carried' '
    gcc --sysroot="$sysroot" -I"$MPICH5/include" -o old "$SOURCE_DIR/tests/programs/hello.c" \
        "$MPICH5/lib/libmpi.so" -Wl,-rpath,"$MPICH5/lib",--allow-shlib-undefined &&
    for mode in direct carried; do
        inside "$sysroot" "$bin/gridrun" --mpi $mode --route tcp -n 2 ./old >out &&
        test "$(grep -c "sum 1" out)" = 2 || return
    done && no_process_left
'

test_expect_success ROOT,SYSROOT,MPICH5 "so does a carrier that was made from Debian's MPICH" '
    (cd "$bin/../libexec/gridrun" && "$BUILD_DIR/transport/rank/carrier/seal" \
        "$(pkg-config --variable=libdir mpich)/libmpich.so" libgridrun-core.so libgridrun-carrier.so) &&
    inside "$sysroot" "$bin/gridrun" --mpi carried --route tcp -n 2 ./old >out && test "$(grep -c "sum 1" out)" = 2
'

test_done
