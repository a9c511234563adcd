#!/bin/bash
test_description='MPI-IO across sites finds out what they share, and gives any other file one home'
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

# all_say PATTERN: every rank printed this after its number.
all_say() {
    test "$(grep -Ec "^[0-3] $1" out)" = 4 && return
    cat out
    return 1
}

wrote=("0 0" "1 1" "2 2" "3 3")
read=("0 a" "1 b" "2 c" "3 d")

test_expect_success 'the programs build' '
    use_loopback_for_mpis && build_program parallel-file &&
    { ! test_have_prereq MPICH5 || build_for_mpich5 parallel-file; }
'

for version in "" 5; do
    need=${version:+MPICH5} name="MPICH ${version:-4}" program=$PWD/parallel-file$version

    test_expect_success "$need" "$name: of a file that each site has, the first is written" '
        fill abcd abcd && in_folders a b $program update data && test_must_be_empty err &&
        test "$(cat a/data b/data)" = 0123abcd && test "$(find a b ! -type d | wc -l)" = 2
    '

    test_expect_success "$need" "$name: one is made, with a prefix, a session or native collectives" '
        fill && in_folders a b $program create "ufs:one: (1)" && in_folders a b $program session two &&
        options=(--collectives native) && in_folders a b $program create three &&
        test "$(cat "a/one: (1)" a/two a/three)" = 012301230123 && rmdir b
    '

    test_expect_success "$need" "$name: a full disk at the home reaches each rank, and the user" '
        fill && ln -s /dev/full a/data && in_folders a b $program synced data &&
        all_say "sync io .*No space left" && all_say "close io .*No space left" &&
        test_grep "^gridrun: data is incomplete.*rank 0.*No space left" err &&
        in_folders a b $program together data && all_say "write io .*No space left" &&
        ! in_folders a b $program fatal data && test_must_be_empty out && test_grep "No space" err &&
        test_expect_code 125 in_folders a b $program unclosed data &&
        test_grep "^gridrun: .*left open is incomplete.*No space left" err
    '

    test_expect_success "$need" "$name: sites that share the folder write one file" '
        for how in "create data" "create ufs:$PWD/a/data" "session data"; do
            fill && in_folders a a $program $how && test_lines out "${wrote[@]}" &&
            test "$(cat a/data)" = 0123 && test "$(ls -A a)" = data && test_must_be_empty err ||
            return 1
        done
    '

    test_expect_success "$need" "$name: equal copies are read, and of unequal ones the first" '
        fill abcd abcd && in_folders a b $program read data &&
        test_lines out "${read[@]}" && test_must_be_empty err &&
        fill abcd abXd && in_folders a b $program read data && test_lines out "${read[@]}" &&
        test_grep "^gridrun: data differs between sites local0 and local1" err &&
        rm b/data && in_folders a b $program read data &&
        test_lines out "${read[@]}" && test_must_be_empty err &&
        in_folders b a $program read data && all_say "open other File does not exist" &&
        test_grep "^gridrun: data is missing at site local0.*local1 has it.*--in" err
    '
done
program=$PWD/parallel-file

test_expect_success 'copies are compared to their last byte' '
    fill && head -c 5000001 /dev/urandom >a/data && cp a/data b/data && echo x >>a/data &&
    echo x >>b/data && in_folders a b $program read data && test_must_be_empty err &&
    truncate -s -1 b/data && printf y >>b/data &&
    in_folders a b $program read data && test_grep differs err
'

test_expect_success 'a file that is nowhere gets the error of MPI alone' '
    fill && in_folders a b $program read data && test_must_be_empty err &&
    all_say "open other File does not exist" &&
    in_folders a a $program create no/data && test_must_be_empty err &&
    all_say "open other File does not exist"
'

test_expect_success 'a rank reads the copy at its own site' '
    fill abcd abcd && in_folders a b $program marked data && test_lines out "0 a" "1 b" "2 c" "3 X"
'

test_expect_success 'copies have one shared file pointer' '
    fill abcd abcd && in_folders a b $program ordered data && test_lines out "${read[@]}" &&
    in_folders a a $program ordered data && test_lines out "${read[@]}"
'

test_expect_success 'what a rank leaves unclosed, or aborts after, is written' '
    fill && in_folders a b $program unclosed data && test "$(cat a/data)" = 0123 &&
    fill && test_expect_code 7 in_folders a b $program aborted data && test "$(tail -c 1 a/data)" = 3
'

test_expect_success 'a file that its home only read cannot be changed from another site' '
    fill && printf abcd >a/data && in_folders a b $program meddle data &&
    test_grep "^3 delete other Access denied" out && test_grep "^3 open other Access denied" out &&
    test "$(cat a/data)" = abcd
'

test_expect_success 'stand-ins go however the job ends, but not what has taken their place' '
    fill && mkdir -p a/deep/down &&
    test_expect_code 137 in_folders a b sh -c "$program create deep/down/data && kill -9 \$\$" &&
    no_process_left && rmdir b && mkdir b &&
    in_folders a b sh -c "$program create data &&
        { [ \$PMI_RANK != 3 ] || { test -S data && rm data && echo own >data; }; }" &&
    test "$(cat a/data b/data)" = 0123own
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
    fill && ln -s /dev/full a/data && in_folders a b sh -c "$program create data >/dev/null 2>&1" &&
    test_grep "^gridrun: .*data is incomplete" err
'

for mpi in mpich openmpi; do
    test_expect_success "mpif.h, mpi and mpi_f08 of $mpi are served alike" '
        MPI=$mpi build_program open_fortran && fill && in_folders a b "$PWD/open_fortran" &&
        test "$(cat a/data)" = 012301230123 && rmdir b
    '
done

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

test_expect_success ROOT 'a staged input is read, and comes back as one file if it is written' '
    printf abcd >data && chown "$LAB_UID" data && across --in data ./parallel-file read data &&
    test_lines out "${read[@]}" && test_must_be_empty err &&
    across --in data --out data ./parallel-file update data && test_must_be_empty err &&
    test "$(cat data*)" = 0123
'

test_expect_success ROOT 'a new file comes back, and no stand-in, by name, pattern or --sync' '
    across --out named ./parallel-file create named && test_must_be_empty err &&
    across --out "*.dat=%s" ./parallel-file create matched.dat &&
    test "$(cat named s0/matched.dat)" = 01230123 && test ! -e s1/matched.dat &&
    submit mkdir -p project/results && submit cp parallel-file project && submit cp data project/old &&
    (cd project && across --exclude "[oe][ur][tr]" --sync ./parallel-file create results/new &&
        test_must_be_empty err && printf abcd >old &&
        across --exclude "[oe][ur][tr]" --sync ./parallel-file update old && test_must_be_empty err) &&
    find project ! -type d -printf "%P %y\n" >names &&
    test_lines names "err f" "out f" "old f" "parallel-file f" "results/new f" &&
    test "$(cat project/old project/results/new)" = 01230123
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
    across ./parallel-file update /home/data &&
    test "$(cat "$WORK"/homes/s?/data)" = 0123abcd
'

test_done
