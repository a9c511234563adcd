#!/bin/bash
test_description='an ssh site whose home is small'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# run FILE: a job that reads the file at the site.
run() {
    submit gridrun -hosts ssh://s0 -n 1 --in "$1" sh -c "cksum <$1; pwd" >out && test_grep "^$(cksum <"$1")$" out &&
        no_process_left
}

# kilobytes FOLDER: at the site.
kilobytes() {
    as_user s0 du -sk "$1" | cut -f 1
}

test_expect_success 'a home of 40 MiB' '
    lab_start 1 0 0 nat && home=/home/$LAB_ACCOUNT && cache=$home/.local/state/gridrun/site/cache &&
    on s0 mount -t tmpfs -o "size=40m,mode=755,uid=$LAB_UID" tmpfs "$home" &&
    for size in 6 7 8 34; do head -c ${size}M /dev/urandom >$size || return; done
'

test_expect_success 'the cache keeps to a quarter of what is free' '
    run 6 && run 7 && run 8 && test "$(kilobytes "$cache")" -gt 4000 && test "$(kilobytes "$cache")" -le 10240
'

test_expect_success 'it gives way to an input that would not fit beside it, and then stays smaller' '
    run 34 && test "$(kilobytes "$cache")" -lt 100 && as_user s0 test -h "$cache/allowance" &&
    as_user s0 ln -sfn 3000000 "$cache/allowance" && run 8 && test "$(kilobytes "$cache")" -lt 3000
'

test_expect_success 'what does not fit at all is named' '
    head -c 45M /dev/urandom >45 && test_expect_code 125 submit gridrun -hosts ssh://s0 -n 1 --in 45 true 2>err &&
    test_grep "No space left" err && no_process_left
'

test_expect_success 'where the site names a scratch folder, jobs and the cache go there' '
    as_user s0 sh -c "mkdir /tmp/scratch && echo export SCRATCH=/tmp/scratch >~/.bashrc" &&
    run 45 && test_grep "^/tmp/scratch/gridrun/" out && test "$(kilobytes /tmp/scratch/gridrun/.cache)" -gt 45000 &&
    submit gridrun --report report -hosts ssh://s0 -n 1 --in 45 true && test_json report ".subjobs[0].staged_bytes == 0"
'

test_done
