#!/bin/bash
test_description='MPI-IO across sites opens only what is one file, or equal copies to read'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

# in_folders FIRST SECOND COMMAND...: two ranks at each of two sites, which work in those folders.
in_folders() {
    gridrun --timeout 60 --local=2 "${options[@]}" -n 2 -wdir "$PWD/$1" "${@:3}" : \
        -n 2 -wdir "$PWD/$2" "${@:3}" >out 2>err
}

# fill [CONTENT-OF-A CONTENT-OF-B]: make the folders a and b anew.
fill() {
    options=()
    rm -rf a b && mkdir a b && { [ $# = 0 ] || { printf %s "$1" >a/data && printf %s "$2" >b/data; }; }
}

# refused PATTERN: every rank got the error, and so did the user.
refused() {
    test "$(grep -Ec "^[0-3] io .*$1" out)" = 4 && test_grep "^gridrun: .*$1" err && return
    cat out
    return 1
}

unshared='sites local0 and local1 do not share.*-wdir'
wrote=("0 0" "1 1" "2 2" "3 3")

test_expect_success 'the programs build' '
    build_program parallel-file && build_program open_fortran &&
    { ! test_have_prereq MPICH5 || build_for_mpich5 parallel-file; }
'

for version in "" 5; do
    need=${version:+MPICH5} name="MPICH ${version:-4}" program=$PWD/parallel-file$version

    test_expect_success "$need" "$name: a file that each site has is not written" '
        fill abcd abcd && in_folders a b $program update data && refused "$unshared" &&
        test "$(cat a/data b/data)" = abcdabcd && test "$(find a b -type f | wc -l)" = 2
    '

    test_expect_success "$need" "$name: none is made, with a prefix, a session or native collectives" '
        fill && in_folders a b $program create ufs:data && refused "$unshared" &&
        in_folders a b $program session data && refused "$unshared" &&
        options=(--collectives native) && in_folders a b $program create data &&
        refused "$unshared" && rmdir a b
    '

    test_expect_success "$need" "$name: the error goes to the handler of files" '
        fill && ! in_folders a b $program fatal data && test_must_be_empty out &&
        test_grep "$unshared" err && rmdir a b
    '

    test_expect_success "$need" "$name: sites that share the folder write one file" '
        for how in "create data" "create ufs:$PWD/a/data" "session data"; do
            fill && in_folders a a $program $how && test_lines out "${wrote[@]}" &&
            test "$(cat a/data)" = 0123 && test "$(ls -A a)" = data && test_must_be_empty err ||
            return 1
        done
    '

    test_expect_success "$need" "$name: equal copies are read, and unequal ones are not" '
        fill abcd abcd && in_folders a b $program read data &&
        test_lines out "0 a" "1 b" "2 c" "3 d" && test_must_be_empty err &&
        fill abcd abXd && in_folders a b $program read data && refused "differs.*--in" &&
        rm b/data && in_folders a b $program read data && refused "missing"
    '
done
program=$PWD/parallel-file

test_expect_success 'copies are compared to their last byte' '
    fill && head -c 5000001 /dev/urandom >a/data && cp a/data b/data && echo x >>a/data &&
    echo x >>b/data && in_folders a b $program read data && test_must_be_empty err &&
    truncate -s -1 b/data && printf y >>b/data &&
    in_folders a b $program read data && refused differs
'

test_expect_success 'a file that is nowhere gets the error of MPI alone' '
    fill && in_folders a b $program read data && test_must_be_empty err &&
    test "$(grep -c "other File does not exist" out)" = 4 &&
    in_folders a a $program create no/data && test_must_be_empty err &&
    test "$(grep -c "other File does not exist" out)" = 4
'

test_expect_success 'copies have no shared file pointer, but one file has' '
    fill abcd abcd && test_expect_code 125 in_folders a b $program ordered data &&
    test_grep "MPI_File_read_ordered.*own copy.*MPI_File_read_at" err &&
    in_folders a a $program ordered data && test_lines out "0 a" "1 b" "2 c" "3 d"
'

test_expect_success 'a communicator within a site has its own file' '
    fill && in_folders a b $program by-site data && test "$(cat a/data b/data)" = 0101 &&
    test_must_be_empty err
'

test_expect_success 'ranks may reach one file by different names' '
    fill && ln -s ../a/data b/data && in_folders a b $program create data &&
    test "$(cat a/data)" = 0123 && rm a/data &&
    in_folders b a $program create data && test "$(cat a/data)" = 0123 &&
    gridrun --timeout 60 --local=2 -n 1 $program create a/new : \
        -n 1 $program create "$PWD/b/../a/new" && test "$(cat a/new)" = 01 &&
    fill abcd abcd && ln -f a/data b/data && in_folders a b $program update data &&
    test "$(cat a/data)" = 0123
'

test_expect_success 'output may be thrown away' '
    fill && ln -s /dev/null a/data && ln -s /dev/null b/data &&
    in_folders a b $program create data && test_lines out "${wrote[@]}"
'

test_expect_success 'the user is told even if the program hides its errors' '
    fill && in_folders a b sh -c "$program create data >/dev/null 2>&1" &&
    test_grep "^gridrun: .*$unshared" err &&
    test_expect_code 3 in_folders a b sh -c "$program create data >/dev/null 2>&1; exit 3" &&
    test_grep "^gridrun: .*$unshared" err
'

test_expect_success 'mpif.h, mpi and mpi_f08 are served alike' '
    fill x x && in_folders a b "$PWD/open_fortran" && sort -u out >kinds &&
    test_lines kinds "mpif.h F" "mpi F" "mpi_f08 F" &&
    in_folders a a "$PWD/open_fortran" && sort -u out >kinds &&
    test_lines kinds "mpif.h T" "mpi T" "mpi_f08 T"
'

test_expect_success MPICH5 'mpi4py raises the error' '
    script="from mpi4py import MPI; MPI.File.Open(MPI.COMM_WORLD, \"data\", MPI.MODE_RDWR).Close()" &&
    fill abcd abcd && test_expect_code 1 in_folders a b "$MPICH5/bin/python" -c "$script" &&
    test_grep "MPI.Exception" err && test_grep "^MPI_File_open.*$unshared" err &&
    in_folders a a "$MPICH5/bin/python" -c "$script"
'

# From here on, the sites have homes of their own, and see the public folder through caches.
across() {
    submit gridrun --timeout 60 -hosts s0:2,s1:2 -n 4 "$@" >out 2>err
}

test_expect_success ROOT 'two sites start' '
    lab_start 2 1 0 nat && lab_start_site s0 self ssh 2 && lab_start_site s1 self ssh 2 &&
    build_program parallel-file && shared=$LAB_PUBLIC/shared &&
    mkdir -p "$shared/closed" && printf abcd >"$shared/closed/data" &&
    chown "$LAB_UID" "$shared" "$shared/closed/data" &&
    lab_cache s0n0 "$shared" && lab_cache s1n0 "$shared"
'

test_expect_success ROOT 'a staged input can be read, and not written' '
    printf abcd >data && across --in data ./parallel-file read data &&
    test_lines out "0 a" "1 b" "2 c" "3 d" && test_must_be_empty err &&
    across --in data ./parallel-file update data && refused "sites s0 and s1 do not share"
'

test_expect_success ROOT 'a folder that is shared through caches serves, and keeps nothing else' '
    for name in first ufs:second; do
        across -wdir "$shared" ./parallel-file create $name && test_lines out "${wrote[@]}" &&
        across -wdir "$shared" ./parallel-file read $name && test_lines out "${wrote[@]}" ||
        return 1
    done &&
    ls -A "$shared" >names && test_lines names closed first second
'

test_expect_success ROOT 'in a folder that cannot be written, one file is told from two' '
    across ./parallel-file update "$shared/closed/data" && test_lines out "${wrote[@]}" &&
    for site in s0 s1; do
        printf abcd >"$WORK/homes/$site/data" && chown "$LAB_UID" "$WORK/homes/$site/data" ||
        return 1
    done &&
    across ./parallel-file update /home/data && refused "do not share" &&
    test "$(cat "$WORK"/homes/s?/data)" = abcdabcd
'

test_done
