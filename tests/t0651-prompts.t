#!/bin/bash
test_description='prompts and progress bars show as they are written, and lines never mix'
. "$(dirname "$0")/lib/harness.sh"

# Each rank runs its own argument. "await NAME" waits for that file.
cat >ranks <<'END' && chmod +x ranks
#!/bin/sh
await() { until [ -e "$1" ]; do sleep 0.02; done; }
shift "$PMI_RANK"
eval "$1"
END

# start terminal|pipe|file RANK-0 RANK-1: the output goes to "seen".
start() {
    local command
    rm -f seen go end && printf -v command '%q ' gridrun --local=2 -n 2 ./ranks "${@:2}" &&
        case $1 in
        terminal) background env SHELL=/bin/bash script -qefc "$command" /dev/null </dev/null >seen ;;
        pipe) background bash -c "$command 2>&1 | cat" </dev/null >seen ;;
        file) background bash -c "$command" </dev/null >seen ;;
        esac && job=$!
}

for place in terminal pipe; do
    test_expect_success "a bar that never pauses shows in a $place, and another rank's line stands alone" '
        start $place "until [ -e end ]; do printf \"\\r50%%\" >&2; sleep 0.01; done; echo >&2" "await go; echo other" &&
        wait_until grep -q 50% seen && touch go && wait_until grep -q other seen && touch end &&
        test_exits $job 0 && test_grep "^other.?$" seen
    '
done

test_expect_success 'a prompt shows on a terminal while another rank talks on' '
    start terminal "await go; printf \"(gdb) \"; await end" "touch go; until [ -e end ]; do echo talk; sleep 0.01; done" &&
    wait_until grep -q "(gdb) " seen && touch end && test_exits $job 0 && ! grep "gdb.*talk" seen
'

test_expect_success 'a file gets whole lines, bars and all' '
    start file "printf \"1\\r2\"; touch go; await end; echo 3" "await go; sleep 0.5; echo other" &&
    wait_until grep -q other seen && touch end && test_exits $job 0 && printf "other\n1\r23\n" | test_cmp - seen
'

test_expect_success 'so does a pipe, for a line that is merely slow' '
    start pipe "printf half; touch go; await end; echo way" "await go; sleep 0.5; echo other" &&
    wait_until grep -q other seen && touch end && test_exits $job 0 && test_lines seen other halfway
'

test_done
