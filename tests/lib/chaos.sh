# shellcheck shell=bash
# One run of a self-checking job under faults that a seed chooses. Source it after faults.sh, in a
# lab whose sites s0, s1 and s2 are up, with ./steady built.

CHAOS_LEASE=10
CHAOS_SITES=(s0 s1 s2)

# pick WORD...: sets $picked. A subshell would not advance $RANDOM.
pick() {
    picked=${*:RANDOM % $# + 1:1}
}

strike_reset() {
    pick user "${CHAOS_SITES[@]}" && lab_reset "$picked" >/dev/null
}

strike_cut() {
    pick user "${CHAOS_SITES[@]}" && was_cut=yes && lab cut "$picked" &&
        sleep "$((RANDOM % 4)).$((RANDOM % 10))" && lab heal "$picked"
}

strike_restart() {
    pick "${CHAOS_SITES[@]}" && stop_site "$picked" KILL && lab_start_site "$picked"
}

strike_cut_for_good() {
    pick "${CHAOS_SITES[@]}" && was_cut=yes may_fail=yes && lab cut "$picked"
}

# Any process but a host's daemons: a rank, a helper, a manager, a session, gridrun itself...
strike_kill() {
    local hosts victims choice=$RANDOM
    mapfile -t hosts < <(lab_hosts)
    pick user "${hosts[@]}" && may_fail=yes
    mapfile -t victims < <(lab_processes "$picked" | grep -vFxf "$WORK/.daemons")
    ((${#victims[@]})) || return 0
    story+="($(ps -o args= -p "${victims[choice % ${#victims[@]}]}" | sed 's|^/[^ ]*/||; s/\(.\{24\}\).*/\1/'))"
    kill -KILL "${victims[choice % ${#victims[@]}]}" 2>/dev/null || true
}

strike_signal() {
    pick INT TERM HUP KILL && may_fail=yes
    kill -s "$picked" "$job" 2>/dev/null || true
}

strike() {
    local kind
    sleep "0.$((RANDOM % 3))$((RANDOM % 10))"
    pick reset{,,,,,,,,,,,,,,,,,} cut{,,} restart{,} kill{,,,,} signal cut_for_good
    kind=$picked story+=" $picked"
    "strike_$kind"
    story+=":$picked"
}

# Each rank printed the start of what it should have, with nothing twice and nothing skipped.
chaos_output_is_sound() {
    awk '$0 != $1 " line " ++count[$1] " of the input" { exit 1 }' out
}

chaos_judge() {
    local status
    if ! WAIT_LIMIT=90 wait_until is_gone "$job" 2>/dev/null; then
        verdict=hung
        kill -KILL "$job"
    fi
    wait "$job" 2>/dev/null
    status=$? story+=" -> $status"
    if [ "$verdict" = hung ]; then
        return
    elif ((status == 0)); then
        steady_output_is_whole out "$RANKS" "$fed" && verdict=succeeded || verdict=wrong
    elif grep -q 'wrong message' err || ! chaos_output_is_sound; then
        verdict=wrong
    else
        [ -n "$may_fail" ] && verdict=stopped || verdict=needless
    fi
}

chaos_tidy() {
    local host
    for host in ${was_cut:+user "${CHAOS_SITES[@]}"}; do
        lab heal "$host"
    done
    # Sessions whose clients went during a cut would last until TCP gave up on them.
    if [ -n "$was_cut" ] && WAIT_LIMIT=60 wait_until no_job_runs; then
        for host in "${CHAOS_SITES[@]}"; do
            lab_reset "$host" >/dev/null
        done
    fi
    WAIT_LIMIT=60 no_process_left || [[ $verdict =~ hung|wrong ]] || verdict=orphan
}

# chaos_run SEED: sets $story to what was done, and $verdict to one of
#   succeeded   exit 0, with every line of output
#   stopped     it failed, after a fault that a job need not survive
#   needless    it failed without one
#   hung, wrong, orphan
chaos_run() {
    local may_fail='' was_cut='' strikes picked
    RANDOM=$1 RANKS=3 verdict='' story="seed $1:"
    steady_launch --lease $CHAOS_LEASE -hosts s0:1,s1:1,s2:1
    # One run in five is struck as it starts, when a site that is out of reach fails the job.
    if ((RANDOM % 5)); then steady_await; else may_fail=yes story+=' early'; fi
    for ((strikes = RANDOM % 4; strikes >= 0; strikes--)); do
        steady_feed $((1 + RANDOM % 12))
        ((strikes || RANDOM % 2)) || exec 8>&-
        strike
    done
    exec 8>&-
    chaos_judge
    chaos_tidy
}
