# shellcheck shell=bash
# What every benchmark starts with. It adds to the tests' helpers a way to use several labs in
# turn, the peers' command lines, and a table of medians. --help prints the script's first comment.

if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
    exit
fi

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

[ "$(id -u)" = 0 ] || die "the lab needs root; run this with sudo"
. "$(dirname "${BASH_SOURCE[0]}")/../tests/lib/common.sh"
contain 2h "$@"
export LC_ALL=C

# The benchmark's own folder. Each lab has another.
make_work_dir bench
SAMPLES=$WORK/samples
: >"$SAMPLES"
trap 'kill_descendants; rm -rf "$WORK"' EXIT
trap 'exit 1' HUP INT TERM

# in_lab SITES NODES-PER-SITE RTT-MS open|nat COMMAND...: run it in a lab of its own.
in_lab() {
    (
        make_work_dir bench
        enter_work_dir
        trap 'trap "" HUP INT TERM; cd /; run_exit_commands; rm -rf "$WORK"' EXIT
        trap 'exit 1' HUP INT TERM
        lab_start "${@:1:4}" && "${@:5}"
    ) || die "gave up on: ${*:5}"
}

# start_all_sites BACKEND [SLOTS-PER-NODE]: as a site's administrator would, with mapped accounts.
start_all_sites() {
    local site
    for site in $(lab_hosts | grep -v n); do
        lab_start_site "$site" mapped "$@" >>"$WORK/setup.log" 2>&1 && continue
        cat "$WORK/setup.log" >&2
        return 1
    done
}

# The peers. Lab hosts share the machine's cores, so Open MPI must not bind every rank to the first.
MPIEXEC=(mpiexec.mpich -launcher ssh)
OPEN_MPIRUN=(mpirun.openmpi --bind-to none --mca plm_rsh_no_tree_spawn 1)

# run_timed SECONDS COMMAND...: run it as the user, with its output in ./out and ./err. Sets
# $outcome to the milliseconds that it took, "hung" or "failed", and $left_processes if it left
# any. The clock is read on the submit host, so entering the lab is not counted.
run_timed() {
    submit bash -c '
        start=${EPOCHREALTIME/./}
        timeout --kill-after=5 "$@" </dev/null >out 2>err
        echo "$? $((${EPOCHREALTIME/./} - start))"' bash "$@" >timing
    outcome=$(awk '{ print $1 == 0 ? $2 / 1000 : $1 == 124 ? "hung" : "failed" }' timing)
    ! grep -q '^hung in MPI_Finalize' err || outcome=hung
    [[ $outcome == [0-9]* ]] || echo "$outcome: ${*:2}" >&2
    [ "$outcome" != failed ] || tail -n 5 err >&2
    # What one run leaves behind must not slow the next.
    left_processes=
    no_process_left || left_processes=yes
}

# record ROW COLUMN VALUE: a number, or a word for a run that gave none.
record() {
    printf '%s\t%s\t%s\n' "$@" >>"$SAMPLES"
}

# samples ROW COLUMN
samples() {
    awk -F '\t' -v row="$1" -v column="$2" '$1 == row && $2 == column { print $3 }' "$SAMPLES"
}

# median ROW COLUMN: of the numbers; prints nothing if there are none.
median() {
    samples "$@" | grep '^[0-9]' | sort -g | awk '
        { value[NR] = $1 }
        END { if (NR) print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2 }'
}

# record_ratio ROW COLUMN NUMERATOR-COLUMN DENOMINATOR-COLUMN
record_ratio() {
    local over under
    over=$(median "$1" "$3") under=$(median "$1" "$4")
    [[ -z $over || -z $under ]] || record "$1" "$2" "$(awk "BEGIN { print $over / $under }")"
}

# cell ROW COLUMN: the median, to three digits, and a count of the runs that are not in it.
cell() {
    median "$@" | awk '{ printf($1 >= 100 ? "%.0f" : $1 >= 10 ? "%.1f" : "%.2f", $1) }'
    samples "$@" | awk '/^[a-z]/ { count[$0]++ }
        END { for (word in count) printf " (%d of %d %s)", count[word], NR, word }'
}

# print_table COLUMN...: the rows in the order that they were first recorded.
print_table() {
    local row column
    printf '|%s\n' "$(printf ' %s |' '' "$@")"
    printf '|---|%s\n' "$(printf -- '%.0s---:|' "$@")"
    awk -F '\t' '!seen[$1]++ { print $1 }' "$SAMPLES" | while read -r row; do
        printf '| %s |' "$row"
        for column; do
            printf ' %s |' "$(cell "$row" "$column")"
        done
        echo
    done
}

describe_machine() {
    echo "$(nproc) cores of $(sed -n '/^model name/ { s/.*: //p; q }' /proc/cpuinfo)," \
        "Linux $(uname -r), $("$BUILD_DIR/gridrun" --version)."
}

# A peer's failure is a finding. One of gridrun's makes the benchmark fail.
check_gridrun_never_failed() {
    ! grep -qP '\tgridrun[^\t]*\t[a-z]' "$SAMPLES" || die "not every run of gridrun succeeded"
}
