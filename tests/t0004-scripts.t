#!/bin/bash
test_description='the scripts of a checkout'
. "$(dirname "$0")/lib/harness.sh"

# Stand-ins, which record how they were called. dpkg-query lists the packages in ./present.
make_package_tools() {
    export GRIDRUN_ROOTS=$WORK/roots && mkdir -p tools roots/{bullseye,trixie,glibc-2.28/.complete} &&
        printf '#!/bin/sh\nsed "s/^/installed /" %s/present\n' "$WORK" >tools/dpkg-query &&
        printf '#!/bin/sh\ncat %s/uid\n' "$WORK" >tools/id &&
        printf '#!/bin/sh\necho "${0##*/} $*" >>%s/calls\n' "$WORK" |
        tee tools/{apt-get,install} >tools/sudo &&
        chmod +x tools/*
}

# install_deps_as UID [ARG...]
install_deps_as() {
    echo "$1" >uid && : >calls && PATH=$WORK/tools:$PATH "$SOURCE_DIR/scripts/install-deps" "${@:2}"
}

test_expect_success 'root installs without sudo, and less for the demo' '
    make_package_tools && : >present &&
    install_deps_as 0 --demo &&
    test_grep "^apt-get .*install .* mpich" calls && ! grep -E "sudo|sharness|sshd" calls &&
    install_deps_as 0 &&
    test_grep "^apt-get .*install .* sharness" calls
'

test_expect_success 'installing sshd for the lab does not start its service' '
    head -n 1 calls >first && test_grep sshd_not_to_be_run first
'

test_expect_success 'nor does installing Slurm start its services' '
    test "$(sed /^apt-get/q calls | grep -Ec "/system/(munge|slurmctld|slurmd).service$")" = 3
'

test_expect_success 'nothing is called when every package is there' '
    tail -n 1 calls | xargs -n 1 echo >present &&
    install_deps_as 1000 && test_must_be_empty calls
'

test_expect_success 'another user installs just what is missing, through sudo' '
    sed -i /^jq$/d present &&
    install_deps_as 1000 &&
    test_grep "^sudo .*apt-get .* --no-install-recommends jq$" calls
'

test_expect_success 'a folder may include only what lies below it' '
    mkdir -p tree/{rsl,launcher} &&
    printf "#include %s\n" "\"common/util/error.h\"" "\"rsl/job.h\"" "<sys/types.h>" >tree/rsl/a.c &&
    "$SOURCE_DIR/scripts/check-layers" tree &&
    printf "#include \"%s\"\n" gram/pmi.h ../gram/pmi.h >tree/launcher/b.h &&
    test_expect_code 1 "$SOURCE_DIR/scripts/check-layers" tree 2>err &&
    test_grep "^launcher/b.h:1: launcher/ may not use gram/" err &&
    test_grep "^launcher/b.h:2: " err
'

test_expect_success 'so may a part of a folder' '
    mkdir -p parts/gram/manager/{nodes,staging} &&
    printf "#include \"%s\"\n" gram/manager/site_job.h gram/config.h gram/spool/claim.h >parts/gram/manager/nodes/a.c &&
    "$SOURCE_DIR/scripts/check-layers" parts &&
    echo "#include \"gram/manager/nodes/nodes.h\"" >parts/gram/manager/staging/b.c &&
    test_expect_code 1 "$SOURCE_DIR/scripts/check-layers" parts 2>err &&
    test_grep "^gram/manager/staging/b.c:1: gram/manager/staging/ may not use gram/manager/nodes/" err
'

test_done
