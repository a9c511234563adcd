# shellcheck shell=sh
# Runs at a site, as "sh -c TEXT sh FOLDER ADVICE", and makes FOLDER from stdin: a gzipped tar, in
# pieces that each follow a line with their size, up to a size of 0. It reads nothing beyond that.
# ADVICE says how to choose another place. installer.c puts the function "whole" in front.
folder=$1 advice=$2 parent=${1%/*} new=
export LC_ALL=C
unset GZIP TAR_OPTIONS
umask 077
trap 'rm -rf "$new"' EXIT
trap 'exit 1' HUP INT PIPE TERM

fail() {
    echo "cannot install gridrun $1" >&2
    exit 1
}

# What would do this otherwise needs a runtime. Succeeds if there was anything to remove.
make_room() {
    cache=${XDG_STATE_HOME:-$HOME/.local/state}/gridrun/site/cache status=1
    [ ! -d "$cache" ] || { rm -rf "$cache" && status=0; }
    for old in "$parent"/gridrun-runtime-*; do
        used=$(date -r "$old" +%s) && [ $(($(date +%s) - used)) -gt 86400 ] && rm -rf "$old" && status=0
    done 2>/dev/null
    return $status
}

# fail_to_write MESSAGES
fail_to_write() {
    case $1 in
    *'quota exceeded'*) why='the quota is used up' ;;
    *'No space left'* | *'Wrote only'*) why='the disk or the quota is full' ;;
    *'not found'*) fail "without tar and gzip; ask the site for them, or install gridrun there" ;;
    *'Permission denied'* | *'Read-only'* | *'Not a directory'*) fail "in $parent: ${1##*: }; $advice" ;;
    *) fail "in $parent: $(printf '%s' "$1" | head -n 2 | tr '\n' ' '); try again" ;;
    esac
    ! make_room || advice="$advice; or first try again, since gridrun has now removed its cache and unused versions"
    fail "in $parent: $why; free 100 MB there, or $advice"
}

# Each piece is acknowledged on descriptor 3, which shows the sender that we live.
join_pieces() {
    while read -r size && [ "$size" != 0 ]; do
        head -c "$size" && echo >&3 || return
    done
    [ "$size" != 0 ] || rm "$new/probe"
}

libc=$(getconf GNU_LIBC_VERSION 2>/dev/null)
case $libc in
'glibc 2.'[0-9] | 'glibc 2.1'[0-9] | 'glibc 2.2'[0-7] | '')
    fail "on ${libc:-a system without glibc}; it needs glibc 2.28 or later"
    ;;
esac

said=$(mkdir -p "$parent" 2>&1 && mktemp -d "$folder.XXXXXX" 2>&1) || fail_to_write "$said"
new=$said
said=$({ : >"$new/probe" && chmod +x "$new/probe"; } 2>&1) || fail_to_write "$said"
"$new/probe" 2>/dev/null || fail "in $parent: programs may not run from there (noexec); $advice"

exec 3>&1
said=$({ join_pieces | { tar -xvzmof - -C "$new" >"$new/unpacked" && cat >/dev/null; }; } 2>&1) || fail_to_write "$said"
[ ! -e "$new/probe" ] || fail "in $parent: not all of it came; try again"

# If another job was quicker, its copy is as good. One that has lost files is replaced.
if mv -T "$new" "$folder" 2>/dev/null || whole "$folder"; then
    exit 0
fi
mv -T "$folder" "$new.old" 2>/dev/null && rm -rf "$new.old"
mv -T "$new" "$folder" 2>/dev/null || exit 0 # the caller finds out whether it can run
