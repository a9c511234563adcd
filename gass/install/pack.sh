#!/bin/sh
# gridrun-pack MACHINE [urls]: write the runtime for a site whose "uname -m" is MACHINE to stdout, as
# a gzipped tar. It ends by saying "packed" on stderr, or why it failed.
# gridrun-pack --bundle PREFIX: make the installation in PREFIX carry its own libraries.
set -eu
export LC_ALL=C
unset GZIP TAR_OPTIONS
here=$(dirname "$(realpath "$0")")

# These run on our libraries, through gridrun-start. The others need only a C library of 2018.
programs='gridrun-session gridrun-node'
others='gridrun-pack gridrun-pmix libgridrun-*.so'

fail() {
    echo "$1" >&2
    exit 1
}

# put FILE TARGET: without its debugging information, which a packaged gridrun has lost already.
put() {
    strip --strip-debug -o "$2" "$1" 2>/dev/null || cp "$1" "$2"
}

# list_libraries PROGRAM: print "NAME PATH" for each. Beside those that it names, it may load zstd,
# and the site's name service may load parts of the C library, which must all be of one version.
list_libraries() {
    more='libzstd.so.1 libdl.so.2 libm.so.6 libpthread.so.0 libresolv.so.2 librt.so.1'
    more="$more libnss_compat.so.2 libnss_dns.so.2 libnss_files.so.2"
    env LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD="$more" "$1" 2>/dev/null |
        sed -n 's|^\t\([^ ]*\) => \(/.*\) (0x.*|\1 \2|p; s|^\t\(/.*\) (0x.*|\1 \1|p'
}

# add_program PROGRAM TARGET ROOT: its libraries become links in ROOT. Prints their names there.
add_program() {
    list_libraries "$1" | while read -r name path; do
        case $name in
        libpam.*) continue ;; # it must match the host's modules
        /*ld*.so*)
            echo "$(getconf GNU_LIBC_VERSION) $name" >"$3/libc/about"
            name=libc/${name##*/}
            ;;
        /*) continue ;;
        libc.* | libdl.* | libm.* | libnss_* | libpthread.* | libresolv.* | librt.*) name=libc/$name ;;
        *) name=lib/$name ;;
        esac
        [ -e "$3/$name" ] || ln -s "$path" "$3/$name"
        echo "$name"
    done
    mkdir -p "${2%/*}/.real"
    put "$1" "${2%/*}/.real/${2##*/}"
    put "$here/gridrun-start" "$2"
    printf '%s\n' "${2##*/}" ".real/${2##*/}"
}

# lay_out FOLDER [urls]: the runtime, with the names of its files in "contents", and of those that
# only URLs need in "contents-urls".
lay_out() {
    mkdir "$1/lib" "$1/libc"
    uname -m >"$1/machine"
    {
        printf '%s\n' contents machine libc/about
        for program in $programs; do
            add_program "$here/$program" "$1/$program" "$1"
        done
        cd "$here"
        for file in $others; do
            [ "$here" = "$1" ] || put "$file" "$1/$file"
            echo "$file"
        done
    } >"$1/contents"
    if [ -n "${2:-}" ] && [ -e "$here/gridrun-url" ]; then
        add_program "$here/gridrun-url" "$1/gridrun-url" "$1" >"$1/contents-urls"
    fi
}

# pack FOLDER [urls]
pack() {
    cd "$1"
    { cat contents && { [ -z "${2:-}" ] || [ ! -e contents-urls ] || cat contents-urls; }; } | sort -u |
        tar -chf - --hard-dereference --format=ustar --owner=0 --group=0 -I 'gzip -4' -T - ||
        fail "files are missing from $1; install gridrun again"
    echo packed >&2
}

bundle() {
    lay_out "$here" urls
    for program in "$1"/bin/* "$1"/sbin/* "$here"/gridrun-*; do
        case ${program##*/} in gridrun-pack | gridrun-pmix | gridrun-start | gridrun-tester) continue ;; esac
        [ -e "${program%/*}/.real/${program##*/}" ] || add_program "$program" "$program" "$here" >/dev/null
    done
    ln -s gridrun "$1/bin/.real/mpiexec"
    ln -s gridrun "$1/bin/.real/mpirun"
    for link in "$here"/lib/* "$here"/libc/*; do
        [ ! -h "$link" ] || cp --remove-destination "$(realpath "$link")" "$link"
    done
}

pack_other_machine() {
    name=gridrun-@VERSION@-$1 data=${XDG_DATA_HOME:-${HOME:-}/.local/share}/gridrun
    for other in "$here/../../../$name" "$data/$name"; do
        [ ! -e "$other/libexec/gridrun/contents" ] || { pack "$other/libexec/gridrun" "${2:-}" && return; }
    done
    fail "its processor is $1, and this gridrun is for $(uname -m); unpack $name.tar.gz, which scripts/bundle makes on such a machine, in $data on the submit host, or install gridrun at the site"
}

if [ "$1" = --bundle ]; then
    bundle "$2"
elif [ "$1" != "$(uname -m)" ]; then
    pack_other_machine "$@"
elif [ -e "$here/contents" ]; then
    pack "$here" "${2:-}"
else
    work=$(mktemp -d "${TMPDIR:-/tmp}/gridrun-pack.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT PIPE TERM
    lay_out "$work" "${2:-}"
    pack "$work" "${2:-}"
fi
