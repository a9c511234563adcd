# shellcheck shell=bash
# Helpers for both tests and benchmarks. Sets SOURCE_DIR, BUILD_DIR and GRIDRUN_SHARED, and puts
# the built programs on PATH. The build is $GRIDRUN_BUILD, else the current folder, build/ or the
# source folder, whichever has been configured.

SOURCE_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)

find_build_dir() {
    local dir
    for dir in "${GRIDRUN_BUILD:-.}" "$SOURCE_DIR/build" "$SOURCE_DIR"; do
        [ -e "$dir/config.status" ] && cd "$dir" && pwd -P && return
        [ -z "${GRIDRUN_BUILD:-}" ] || break
    done
    echo "found no build of gridrun; build it in build/, or set GRIDRUN_BUILD" >&2
    return 1
}
BUILD_DIR=$(find_build_dir) || exit
GRIDRUN_SHARED=$(realpath -m "${GRIDRUN_SHARED:-$SOURCE_DIR/../shared}")
PATH=$BUILD_DIR:$PATH:/usr/sbin:/sbin
export SOURCE_DIR BUILD_DIR GRIDRUN_SHARED PATH

# isolate_in DIR: work there, out of reach of the caller's credentials, settings and job records.
isolate_in() {
    unset "${!X509_@}" "${!XDG_@}" GRIDRUN_MACHINEFILE SSH_AUTH_SOCK MAKEFLAGS MAKELEVEL MFLAGS
    export HOME=$1 TMPDIR=$1/tmp XDG_CONFIG_HOME=$1/.config XDG_STATE_HOME=$1/.local/state \
        XDG_CACHE_HOME=$1/.cache X509_USER_PROXY=$1/proxy.pem X509_CERT_DIR=$1/ca/certificates \
        UCX_NET_DEVICES=lo
    umask 022
    mkdir -m 1777 "$TMPDIR" && cd "$1" || exit
}

# at_exit COMMAND: shell text to run when the script ends, however it ends. The latest runs first.
exit_commands=()
at_exit() {
    exit_commands=("$1" "${exit_commands[@]}")
}

run_exit_commands() {
    local command
    for command in "${exit_commands[@]}"; do
        eval "$command" || true
    done
}

# wait_until COMMAND...: poll until it succeeds, for at most $WAIT_LIMIT seconds (20).
wait_until() {
    local deadline=$((SECONDS + ${WAIT_LIMIT:-20}))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "gave up waiting for: $*" >&2
            return 1
        fi
        sleep 0.02
    done
}

# is_gone PID: it has exited, even if nobody has collected it yet.
is_gone() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# compile_mpi SOURCE OUTPUT [FLAG...]: a C or Fortran program, with MPICH unless $MPI is "openmpi".
# The result is kept in the build folder until the source, a header beside it or the flags change.
compile_mpi() {
    local source=$1 output=$2 cache=$BUILD_DIR/tests/cache compiler key
    shift 2
    mkdir -p "$cache" || return
    case $source in
    *.f90) compiler=("mpif90.${MPI:-mpich}" -O2 -g -J "$cache") ;;
    *) compiler=("mpicc.${MPI:-mpich}" -O2 -g -Wall -Wextra -D_GNU_SOURCE -pthread) ;;
    esac
    key=$({
        echo "${compiler[*]} $*"
        cat "$source"
        find "$(dirname "$source")" -maxdepth 1 -name '*.h' -exec cat {} +
    } | sha256sum | cut -c 1-32)
    if [ ! -e "$cache/$key" ]; then
        "${compiler[@]}" -o "$cache/$key.$BASHPID" "$source" "$@" -lm >&2 &&
            mv "$cache/$key.$BASHPID" "$cache/$key" || return
    fi
    cp --remove-destination "$cache/$key" "$output"
}

# build_program NAME [FLAG...]: make ./NAME from tests/programs/NAME.c or NAME.f90.
build_program() {
    local source=$SOURCE_DIR/tests/programs/$1.c
    [ -e "$source" ] || source=${source%.c}.f90
    compile_mpi "$source" "$@"
}
