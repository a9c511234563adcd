# shellcheck shell=bash
# What every end-to-end test starts with:
#
#   #!/bin/bash
#   test_description='...'
#   . "$(dirname "$0")/lib/harness.sh"
#
# The script then has sharness, the helpers of common.sh and the built programs on PATH, and runs
# in an empty folder, $TRASH, that is also its HOME. Set test_time_limit (seconds) before that
# line if the default is too short. docs/testing.md says how to run one script.

. "$(dirname "${BASH_SOURCE[0]}")/common.sh"
if grep -HnE ' [0-9]?>[A-Za-z$"][^ ;]*( +[0-9]?[<>][^ ]+)* +&( *$| +\})' "$0" >&2; then
    echo 'Bail out! after ">FILE &" the old file may still be read; use "background COMMAND >FILE"'
    exit 1
fi
contain "${test_time_limit:-180}" "$@"
make_work_dir "$(basename "$0" | cut -c 1-5)"
TRASH=$WORK

SHARNESS_TEST_DIRECTORY=$TRASH
SHARNESS_BUILD_DIRECTORY=$BUILD_DIR
HARNESS_ACTIVE=1
# shellcheck source=/dev/null
. /usr/share/sharness/sharness.sh
rmdir "$SHARNESS_TRASH_DIRECTORY"
SHARNESS_TRASH_DIRECTORY=$TRASH
remove_trash=
enter_work_dir

# Under "make check", each test's commands and output go to the log, apart from the results.
[ -z "${GRIDRUN_TEST_LOG:-}" ] || exec 3>&2 4>&2

# No test may be looking at a daemon's exit status, so the sanitizers report to files.
mkdir -m 1777 "$WORK/.sanitizer"
export {ASAN,UBSAN}_OPTIONS="log_path=$WORK/.sanitizer/report"

[ "$(id -u)" != 0 ] || test_set_prereq ROOT
[ ! -d "$GRIDRUN_SHARED" ] || test_set_prereq SHARED

# Unlike sharness's own, this runs after a failure or a time-out too.
cleanup() {
    at_exit "$*"
}

# skip_all_tests REASON
skip_all_tests() {
    skip_all=$1
    test_done
}

skip_all_unless_root() {
    test_have_prereq ROOT || skip_all_tests 'the lab needs root'
}

# test_grep [GREP-OPTION...] PATTERN FILE: grep -E, which shows the file when nothing matches.
test_grep() {
    grep -Eq "$@" && return
    echo "no match for '${*: -2:1}' in ${*: -1}:" >&2
    cat "${*: -1}" >&2
    return 1
}

# test_json FILE CONDITION: the jq expression holds for the file.
test_json() {
    [ -s "$1" ] && jq -e "$2" "$1" >/dev/null && return
    echo "$2 does not hold for $1:" >&2
    cat "$1" >&2
    return 1
}

# test_lines FILE LINE...: the file has just these lines, in any order.
test_lines() {
    diff -u <(printf '%s\n' "${@:2}" | sort) <(sort "$1")
}

# test_exits PID STATUS: a command that was started in the background ends soon, with this status.
test_exits() {
    wait_until is_gone "$1" && test_expect_code "$2" wait "$1"
}

finish_script() {
    local status=$?
    trap '' HUP INT TERM
    cd / && run_exit_commands >&3 2>&4
    # The leak check says the first when its process is killed meanwhile, as those of local sites are.
    # It says the others in a process that ignores SIGCHLD, where it misreads a child of its own.
    if grep -rsvE 'Unable to get registers from thread|ptrace appears to be blocked|==Child exited with signal' \
        "$WORK/.sanitizer" >&2; then
        echo "# a sanitizer found a fault" >&5
        status=1
    fi
    if [ -z "${EXIT_OK:-}" ]; then
        echo "Bail out! the script ended early, with status $status" >&5
        status=1
    fi
    if [ "$status" = 0 ] && [ -z "${debug:-}" ]; then
        rm -rf "$TRASH"
    else
        echo "# files are kept in $TRASH" >&5
    fi
    exit "$status"
}
trap finish_script EXIT
trap 'exit 1' HUP INT TERM
