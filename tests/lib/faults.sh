# shellcheck shell=bash
# Breaking things in the lab, and checking what became of a job. Source it after common.sh.

# lab_reset HOST [SS-FILTER...]: reset its TCP connections across the WAN. Prints them.
lab_reset() {
    on "$1" ss -H -t -n -K dst 198.18.0.0/16 "${@:2}"
}

lab_address() {
    lab hosts | awk -v host="$1" '$1 == host { print $2 }'
}

# lab_block FROM TO: FROM can no longer open a connection to TO, until lab_unblock.
lab_block() {
    lab router nft -f - <<END
table ip blocks { chain forward { type filter hook forward priority 1;
    ip saddr $(lab_address "$1") ip daddr $(lab_address "$2") tcp flags syn / syn,ack drop; }; }
END
}

lab_unblock() {
    lab router nft delete table ip blocks
}

# lab_processes HOST [PATTERN]: print the ids of the script's processes there whose command line
# matches, in the order of their ids.
lab_processes() {
    local all
    all=$(list_descendants)
    awk -v pattern="^[0-9]+ +(${2:-.*})" 'FILENAME != "-" { here[$1]; next }
        $1 in here && $0 ~ pattern { print $1 }' \
        <(echo 0 && ip netns pids "lab-$LAB_NAME-$1") - <<<"$all" | sort -n
}

# lab_peers HOST: print the address of each host across the WAN with which it is past a handshake.
lab_peers() {
    on "$1" ss -HOtin state established dst 198.18.0.0/16 |
        awk '/data_segs_in:([4-9]|[0-9][0-9])/ { sub(/:.*/, "", $4); print $4 }' | sort -u
}

# lab_has_peers HOST COUNT
lab_has_peers() {
    [ "$(lab_peers "$1" | wc -l)" = "$2" ]
}

# lab_managers SITE: they alone have a job's journal open.
lab_managers() {
    local pid
    for pid in $(lab_processes "$1" gridagent); do
        [ -z "$(find "/proc/$pid/fd" -lname '*/events' 2>/dev/null)" ] || echo "$pid"
    done
}

# lab_helpers NODE: the two processes of each job's helper.
lab_helpers() {
    lab_processes "$1" '[^ ]*gridrun-node *$'
}

# Whether no host has a rank, a helper or a manager. Unlike no_process_left, this allows a session
# whose client is cut off, which lasts until TCP gives up.
no_job_runs() {
    local host
    for host in $(lab_hosts); do
        if [[ $host == *n* ]]; then
            ! lab_processes "$host" | grep -qFxf <(list_leftovers | cut -d ' ' -f 1)
        else
            [ -z "$(lab_managers "$host")" ]
        fi || return
    done
}

# No process, credential or node's folder is left on any host.
nothing_is_left() {
    no_process_left &&
        ! find "$WORK"/tmps/* -maxdepth 1 -name 'gridrun-node-*' | grep . &&
        ! grep -rl "PRIVATE KEY" "$WORK"/s?/spool
}

# steady_input LINES: what to give tests/programs/steady.c.
steady_input() {
    seq -f 'line %g of the input' "$1"
}

# steady_output_is_whole FILE RANKS LINES: each rank printed each line once, and in order.
steady_output_is_whole() {
    local rank
    for ((rank = 0; rank < $2; rank++)); do
        steady_input "$3" | sed "s/^/$rank /"
    done | cmp - <(sort -s -n -k 1,1 "$1")
}

# Descriptor 8 writes to the new FIFO ./feed, which a reader can then open without waiting.
open_feed() {
    rm -f feed && mkfifo feed && exec 8<>feed
}

# steady_launch GRIDRUN-ARGUMENT...: start $RANKS ranks of ./steady, with one line of input and its
# stdin held open. Sets $job.
steady_launch() {
    rm -f report.json && open_feed && fed=0 || return
    background exec_on user "$LAB_ACCOUNT" gridrun --report report.json -n "$RANKS" "$@" ./steady \
        <feed >out 2>err 8>&-
    job=$!
    steady_feed 1
}

# The same, and wait until every rank has printed that line.
steady_start() {
    steady_launch "$@" && steady_await
}

# steady_feed LINES: that many more.
steady_feed() {
    steady_input $((fed += $1)) >.lines && tail -n "$1" .lines >&8
}

steady_await() {
    WAIT_LIMIT=60 wait_until has_lines $((RANKS * fed)) out
}

# End its input. It must succeed, say nothing, and have lost nothing.
steady_finish() {
    exec 8>&-
    WAIT_LIMIT=60 test_exits "$job" 0 && test_must_be_empty err &&
        steady_output_is_whole out "$RANKS" "$fed" && nothing_is_left
}

# steady_fails REASON PATTERN: it ends as gridrun's own failure, with this message.
steady_fails() {
    WAIT_LIMIT=60 test_exits "$job" 125 && exec 8>&- && test_grep "^gridrun: $2" err &&
        test_json report.json "[.state, .exit_code, .reason] == [\"failed\", 125, \"$1\"]"
}

# end_one_rank NUMBER: run ./one-rank-ends on two sites of two nodes, and check its status, its
# message and the rank's last words. The number picks the rank and the way that it ends.
# Sets $ended_at.
end_one_rank() {
    local ways=('signal 11:139:was killed by SIGSEGV' 'abort 42:42:aborted the job with code 42'
        'quit 7:7:exited with status 7' 'quit 0:1:exited with status 0 without calling MPI_Finalize'
        'early 5:5:exited with status 5' 'signal 9:137:was killed by SIGKILL'
        'early 0:1:exited with status 0 without calling MPI_Finalize')
    local rank=$(($1 % 4)) how status says got
    IFS=: read -r how status says <<<"${ways[$1 % ${#ways[@]}]}"
    # shellcheck disable=SC2086
    submit timeout -s KILL 60 gridrun -hosts s0:2,s1:2 -n 4 ./one-rank-ends $rank $how >out 2>err
    got=$? ended_at=$EPOCHREALTIME
    [ $got = "$status" ] && grep -q "^last words of $rank at " out &&
        grep -q "^gridrun: site s$((rank / 2)): rank $rank on s$((rank / 2))n$((rank % 2)) $says" err &&
        return
    echo "rank $rank, $how: expected $status and \"$says\", but got $got:" >&2
    cat out err >&2
    return 1
}
