# shellcheck shell=bash
# Lab hosts that run another release of Debian, with sshd, an MPI, and no compiler or gridrun.
# scripts/install-deps makes the roots. Read on request.

ROOTS=${GRIDRUN_ROOTS:-$SOURCE_DIR/build-roots}

skip_all_without_roots() {
    [[ -d $ROOTS/bullseye && -d $ROOTS/trixie ]] || skip_all_tests 'scripts/install-deps has made no Debian roots'
}

# lab_use_root HOST RELEASE: from now on, logins to the host land in a copy of that root, which
# root sees there as /run/system/root. It has the host's /home and /tmp.
lab_use_root() {
    stop_daemon "$WORK/sshd/$1" &&
        on "$1" sh -ec '
            mkdir /run/system && cd /run/system && mkdir root upper work
            mount -t overlay overlay -o "lowerdir=$1,upperdir=upper,workdir=work" root
            for folder in dev home proc sys; do mount --rbind /$folder root/$folder; done
            mount --bind /tmp root/tmp
            mkdir -p root/run/sshd root/usr/local/bin
            cp /run/host_key /run/authorized_keys root/run
            cp /etc/passwd /etc/group /etc/shadow /etc/hosts /etc/nsswitch.conf root/etc
            chroot root /sbin/ldconfig' sh "$ROOTS/$2" &&
        start_daemon "$WORK/sshd/$1" exec_on "$1" root chroot /run/system/root /usr/sbin/sshd -D -e -f /dev/null \
            -h /run/host_key -o AuthorizedKeysFile=/run/authorized_keys -o PidFile=none -o PasswordAuthentication=no &&
        await_log "$WORK/sshd/$1" 'Server listening'
}

# compile_for RELEASE SOURCE OUTPUT: an MPI program for that root's C library and MPI.
compile_for() {
    local root=$ROOTS/$1 module=mpich library=libmpich.so.12 flags
    [ "$1" = bullseye ] || module=ompi-c library=libmpi.so.40
    read -ra flags < <(pkg-config --cflags "$module")
    gcc --sysroot="$root" -O2 "${flags[@]}" -o "$3" "$2" "$root"/usr/lib/*/"$library" \
        -Wl,--allow-shlib-undefined 2>"$3.log" || ! cat "$3.log" >&2
}
