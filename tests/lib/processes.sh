# shellcheck shell=bash
# Keeping track of the processes that a script starts. Part of common.sh.

# contain SECONDS [ARG...]: start this script again under a time limit, as the parent of all its
# orphans, and with the signals that a background job would have ignored. Returns in the new one.
contain() {
    local subreaper
    if [ "${GRIDRUN_CONTAINED:-}" = "$0" ]; then
        unset GRIDRUN_CONTAINED
        return
    fi
    subreaper=$(compile_cached cc "$SOURCE_DIR/tests/lib/subreaper.c") || exit
    exec env --default-signal GRIDRUN_CONTAINED="$0" \
        timeout --verbose --kill-after=20 "$1" "$subreaper" bash "$0" "${@:2}"
}

# is_gone PID: it has exited, even if nobody has collected it yet.
is_gone() {
    local stat
    ! read -r stat 2>/dev/null <"/proc/$1/stat" || [[ ${stat##*) } == [ZX]* ]]
}

# Print "PID COMMAND" for each living descendant of the script, but for the shell that asks.
list_descendants() {
    local asker=$BASHPID pid command
    ps -e -ww -o pid=,ppid=,args= | awk -v script=$$ -v asker="$asker" '
        { parent[$1] = $2; pid = $1; $2 = ""; line[pid] = $0 }
        END {
            for (pid = asker; pid in parent; pid = parent[pid]) ours[pid]
            for (pid in parent) {
                for (up = pid; up in parent && up != script; up = parent[up]);
                if (up == script && !(pid in ours)) print line[pid]
            }
        }' >"$WORK/.descendants.$asker"
    while read -r pid command; do
        is_gone "$pid" || echo "$pid $command"
    done <"$WORK/.descendants.$asker"
    rm "$WORK/.descendants.$asker"
}

# Kill the processes whose ids are on stdin. One may end by itself on seeing another die.
kill_all() {
    xargs -r kill -KILL 2>/dev/null || true
}

# kill_together PID...: as in a crash, none of them sees another end. List children first, since the
# kernel wakes a stopped process whose group loses its parent.
kill_together() {
    kill -STOP "$@" && kill -KILL "$@"
}

kill_descendants() {
    local pids round
    for ((round = 0; round < 20; round++)); do
        pids=$(list_descendants)
        [ -n "$pids" ] || return 0
        cut -d ' ' -f 1 <<<"$pids" | kill_all
    done
}

# background COMMAND... >FILE: start it as "&" does, and set $!. The caller's shell opens the files,
# so they are empty when this returns. With "&" the child would, at some later time.
background() {
    "$@" <&0 &
}

# start_daemon PREFIX COMMAND...: run a server, with its output in PREFIX.log and its process id
# in PREFIX.pid. Neither "wait" nor no_process_left minds it.
start_daemon() {
    local prefix=$1
    shift
    : >"$prefix.log"
    (
        "$@" </dev/null >>"$prefix.log" 2>&1 3>&- 4>&- 5>&- 6>&- 8>&- &
        echo $! >"$prefix.pid"
        echo $! >>"$WORK/.daemons"
    )
}

# stop_daemon PREFIX [SIGNAL]
stop_daemon() {
    local pid
    pid=$(cat "$1.pid") && kill -s "${2:-TERM}" "$pid" && wait_until is_gone "$pid"
}

# await_log PREFIX PATTERN: wait for a daemon to log a line; show its log if it never does.
await_log() {
    wait_until has_logged_or_gone "$@" && grep -Eq "$2" "$1.log" && return
    cat "$1.log" >&2
    return 1
}

has_logged_or_gone() {
    grep -Eq "$2" "$1.log" || is_gone "$(cat "$1.pid")"
}

# Print the ids of the processes that keep heads' ssh sessions to their nodes open between jobs.
list_tethers() {
    local all
    all=$(list_descendants)
    awk '$2 ~ /gridrun-node$/ && $3 == "--tether" { print $1 }' <<<"$all"
}

# Leaves out the daemons, the agents' preauth servers, and both ends of the ssh connections that are kept open between jobs.
list_leftovers() {
    local all
    touch "$WORK/.daemons"
    all=$(list_descendants)
    awk 'FILENAME != "-" { daemon[$1]; next }
        NF && !($1 in daemon) && !/^[0-9]+ (sshd: |ssh: .*\[mux\])| --(standby|preauth-server)$/' "$WORK/.daemons" - <<<"$all"
}

has_no_leftovers() {
    [ -z "$(list_leftovers)" ]
}

# no_process_left: before long, nothing that the script started is running, on any host of its
# lab either. Failing that, name and kill what is, so that only one test takes the blame.
no_process_left() {
    local left
    wait_until has_no_leftovers && return
    left=$(list_leftovers)
    printf 'processes are left:\n%s\n' "$left" >&2
    cut -d ' ' -f 1 <<<"$left" | kill_all
    return 1
}
