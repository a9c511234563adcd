# shellcheck shell=bash
# For tests of trouble on the submit host. Read it in place of harness.sh: as root, the script gets
# mounts of its own.

if [ "$(id -u)" = 0 ] && [ "${GRIDRUN_OWN_MOUNTS:-}" != "$0" ]; then
    GRIDRUN_OWN_MOUNTS=$0 exec unshare --mount bash "$0" "$@"
fi
. "$(dirname "${BASH_SOURCE[0]}")/harness.sh"

# Two sites in "machines", and ./gated [COMMAND]: it prints "before RANK", waits for "go", runs the
# command, and prints "after RANK".
start_sites() {
    make_identity && start_site north && start_site south && machine_file 1 north south >machines &&
        cat >gated <<-END && chmod +x gated
	#!/bin/sh
	echo "before \$PMI_RANK"
	echo "\$GRIDRUN_JOB" >"$WORK/started.\$PMI_RANK"
	until [ -e "$WORK/go" ]; do sleep 0.05; done
	eval "\$1"
	echo "after \$PMI_RANK"
	END
}

# await_ranks COUNT: sets $job and $record.
await_ranks() {
    wait_until test -s "$WORK/started.0" -a -s "$WORK/started.$(($1 - 1))" &&
        job=$(cat "$WORK/started.0") && record=$XDG_STATE_HOME/gridrun/jobs/$job &&
        wait_until grep -q '"started": "' "$record/status.json"
}

new_job() {
    rm -f "$WORK/go" "$WORK"/started.*
}

# detach [OPTION...] PROGRAM...: one rank at each site.
detach() {
    new_job && gridrun --detach -f machines -n 2 "$@" >/dev/null && await_ranks 2
}

# foreground [OPTION...] PROGRAM...: the same, and sets $front.
foreground() {
    new_job && background gridrun -f machines -n 2 "$@" && front=$! && await_ranks 2
}

is() {
    test "$(gridstat --brief "$job")" = "$1"
}

# Print the id of each process that has the job's journal open.
coordinators() {
    local pid
    for pid in $(list_descendants | awk '$2 ~ /^grid(run|stat|attach|cancel|fetch)$/ { print $1 }'); do
        find "/proc/$pid/fd" -lname "*/gridrun/jobs/$job/events" 2>/dev/null | grep -q . && echo "$pid"
    done
    true
}

# crash [PID...]: kill the coordinator and these, as a reboot would.
crash() {
    local pid
    pid=$(coordinators) && kill_together "$pid" "$@" && wait_until is_gone "$pid" || return
    # Otherwise the shell reports the death later, into some other command's stderr.
    [ $# = 0 ] || wait "$@" 2>/dev/null || true
}

# site_says SITE FILTER: of the job.
site_says() {
    gridstat --site "$(contact "$1")" --json "$job" | jq -e ".[0] | $2" >/dev/null
}
