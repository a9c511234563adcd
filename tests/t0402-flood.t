#!/bin/bash
test_description='a flood of messages takes bounded memory, and holds up no other pair'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

# The sanitizers keep freed memory.
grep -q '^SANITIZER_FLAGS = .*address' "$BUILD_DIR/Makefile" || test_set_prereq PLAIN_BUILD

# Print the name and peak memory, in KiB, of process $1 and all its descendants.
print_peaks() {
    local child
    awk '/^Name:/ { name = $2 } /^VmHWM:/ { print name, $2 }' "/proc/$1/status" 2>/dev/null
    for child in $(pgrep -P "$1"); do
        print_peaks "$child"
    done
}

flood_and_watch() {
    run_cases --local=2 -n 4 ./flood &
    local job=$!
    while kill -0 $job 2>/dev/null; do
        print_peaks $job
        sleep 0.2
    done >peaks
    wait $job
}

test_expect_success 'ranks stay within their limit, whether the receiver is busy or asleep' '
    build_program flood && flood_and_watch &&
    passed send_to_busy send_to_asleep isend_to_busy isend_to_asleep
'

test_expect_success PLAIN_BUILD 'no process of gridrun passes 128 MiB meanwhile' '
    test_grep "^flood " peaks && test_grep "^gridagent " peaks &&
    awk "\$1 != \"flood\" && \$2 > 128 * 1024" peaks >large && test_must_be_empty large
'

test_expect_success 'ranks that all send more short messages than the credit, and then receive, end' '
    run_cases --local=2 -n 2 ./flood send_before_receiving
'

test_done
