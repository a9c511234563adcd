#!/bin/bash
test_description='what a program is linked to is checked before the barrier, and can be staged'
. "$(dirname "$0")/lib/harness.sh"

north() {
    gridrun -hosts "$(contact north)" -n 1 "$@"
}

# make_library FOLDER NAME C-TEXT [FLAG...]
make_library() {
    mkdir -p "$1" && echo "$3" | cc -shared -fPIC -x c - -x none -o "$1/$2" "-Wl,-soname,$2" "${@:4}"
}

test_expect_success 'set up a program whose libraries only the submit host finds' '
    make_identity && start_site north &&
    echo "V2 { global: inner; };" >new.map && echo "V1 { global: inner; };" >old.map &&
    make_library old libinner.so.1 "int inner(void) { return 1; }" -Wl,--version-script=old.map &&
    make_library lib libinner.so.1 "#include <stdio.h>
        __attribute__((constructor)) void mark(void) { fopen(\"$PWD/ran\", \"w\"); }
        int inner(void) { return 41; }" -Wl,--version-script=new.map &&
    make_library lib libouter.so.1 "int inner(void); int outer(void) { return inner() + 1; }" \
        lib/libinner.so.1 &&
    echo "int outer(void), printf(const char *, ...); int main(void) { printf(\"%d\", outer()); }" |
        cc -x c - -x none lib/libouter.so.1 -Wl,-rpath-link,lib -o app
'

test_expect_success 'a missing library is named, and nothing runs anywhere' '
    test_expect_code 127 north touch "$PWD/ran" : -n 1 ./app 2>err &&
    test_grep "app: it needs libouter.so.1, which this node lacks; .*--stage-libs" err && ! test -e ran
'

test_expect_success 'the check sees the job environment and --setup, and runs no code of a library' '
    north --dry-run -genv LD_LIBRARY_PATH "$PWD/lib" ./app && ! test -e ran &&
    test "$(north --setup "export LD_LIBRARY_PATH=$PWD/lib" ./app)" = 42 && test -e ran
'

test_expect_success 'a library that is too old is named with the version' '
    cp lib/libouter.so.1 old/ &&
    test_expect_code 126 north -genv LD_LIBRARY_PATH "$PWD/old" ./app 2>err &&
    test_grep "it needs V2, and this node.s libinner.so.1 is older" err
'

test_expect_success '--stage-libs sends what the site lacks or has too old, and nothing else' '
    test "$(LD_LIBRARY_PATH=lib north --report report --stage-libs \
        -genv LD_LIBRARY_PATH "$PWD/old" ./app)" = 42 &&
    test_json report ".subjobs[0].staged_bytes == $(wc -c <lib/libinner.so.1)" &&
    test "$(LD_LIBRARY_PATH=lib north --report report --stage-libs ./app)" = 42 &&
    test_json report ".subjobs[0].staged_bytes == $(wc -c <lib/libouter.so.1)"
'

test_expect_success 'a library that neither side has is named' '
    test_expect_code 127 north --stage-libs ./app 2>err &&
    test_grep "libouter.so.1, which neither this node nor the submit host has" err
'

test_expect_success 'a program for another architecture is named' '
    cp app foreign && printf "\363" | dd of=foreign bs=1 seek=18 conv=notrunc status=none &&
    test_expect_code 126 north ./foreign 2>err && test_grep "foreign: .* another architecture" err
'

test_expect_success 'a program that is linked to an Open MPI that is too old is named' '
    make_library ompi libmpi.so.20 "int MPI_Init(void) { return 0; }" &&
    make_library ompi libopen-pal.so.20 "int opal_init(void) { return 0; }" &&
    echo "int MPI_Init(void); int main(void) { return MPI_Init(); }" |
        cc -x c - -x none -Wl,--no-as-needed ompi/lib*.so.20 "-Wl,-rpath,$PWD/ompi" -o other &&
    test_expect_code 125 north ./other 2>err && test_grep "other is linked to Open MPI before 3" err
'

test_expect_success '--dry-run says which MPI the program would use' '
    build_program hello && north --dry-run ./hello : -n 1 true 2>err &&
    test_grep "site north: hello would use the MPI in /.*/libmpi(ch)?\.so" err &&
    test_grep "true is not linked to a shared MPI library" err
'

test_done
