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

. "$SOURCE_DIR/tests/lib/processes.sh"
. "$SOURCE_DIR/tests/lib/sites.sh"
. "$SOURCE_DIR/tests/lib/lab.sh"
. "$SOURCE_DIR/tests/lib/slurm.sh"

# make_work_dir NAME: set WORK to a new folder. Its path is short, since the names of sockets are
# limited, and other accounts can enter it.
make_work_dir() {
    WORK=$(mktemp -d "/tmp/gridrun-$1.XXXXXX") && chmod 755 "$WORK" || exit
    at_exit release_ports
}

# Move to $WORK, out of reach of the caller's credentials, settings and job records.
enter_work_dir() {
    unset "${!X509_@}" "${!XDG_@}" GRIDRUN_MACHINEFILE SSH_AUTH_SOCK MAKEFLAGS MAKELEVEL MFLAGS
    unset SLURM_JOB_ID JOB_ID PBS_JOBID LSB_JOBID HYDRA_HOST_FILE
    export HOME=$WORK TMPDIR=$WORK/tmp XDG_CONFIG_HOME=$WORK/.config \
        XDG_STATE_HOME=$WORK/.local/state XDG_CACHE_HOME=$WORK/.cache \
        X509_USER_PROXY=$WORK/proxy.pem X509_CERT_DIR=$WORK/ca/certificates UCX_NET_DEVICES=lo
    umask 022
    mkdir -m 1777 "$TMPDIR" && cd "$WORK" || exit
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
    kill_descendants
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

# has_lines COUNT FILE: at least that many. For wait_until.
has_lines() {
    [ -e "$2" ] && (($(wc -l <"$2") >= $1))
}

# compile_cached COMPILER SOURCE [FLAG...]: print the path of the result, which is kept in the
# build folder until the command, the source or a header beside it changes.
compile_cached() {
    local compiler=$1 source=$2 cache=$BUILD_DIR/tests/cache key
    shift 2
    key=$({
        echo "$compiler $*"
        cat "$source"
        find "$(dirname "$source")" -maxdepth 1 -name '*.h' -exec cat {} +
    } | sha256sum | cut -c 1-32)
    if [ ! -e "$cache/$key" ]; then
        mkdir -p "$cache" &&
            "$compiler" -O2 -g -o "$cache/$key.$BASHPID" "$source" "$@" >&2 &&
            mv "$cache/$key.$BASHPID" "$cache/$key" || return
    fi
    echo "$cache/$key"
}

# compile_mpi SOURCE OUTPUT [FLAG...]: a C or Fortran program, with MPICH unless $MPI is "openmpi".
compile_mpi() {
    local mpi=${MPI:-mpich} program
    case $1 in
    *.f90) program=$(compile_cached "mpif90.$mpi" "$1" -J "$BUILD_DIR/tests/cache" "${@:3}") ;;
    *) program=$(compile_cached "mpicc.$mpi" "$1" -Wall -D_GNU_SOURCE -pthread "${@:3}" -lm) ;;
    esac && install -m 755 "$program" "$2"
}

# install_into DIR: "make install", as if DIR/gridrun had been the prefix, and then moved there.
install_into() {
    make -s -C "$BUILD_DIR" install DESTDIR="$1" prefix=/gridrun >"$WORK/install.log" 2>&1 && return
    cat "$WORK/install.log" >&2
    return 1
}

# build_program NAME [FLAG...]: make ./NAME from tests/programs/NAME.c or NAME.f90.
build_program() {
    local source=$SOURCE_DIR/tests/programs/$1.c
    [ -e "$source" ] || source=${source%.c}.f90
    compile_mpi "$source" "$@"
}
