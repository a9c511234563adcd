#!/bin/bash
test_description='getting files from a detached job: gridfetch, and its outputs after a reboot'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/faults.sh"
skip_all_unless_root

# detach COMMAND [OPTION...]: a shell at each site runs it, and then waits for "finish". Sets $id.
detach() {
    rm -f "$LAB_PUBLIC"/marks/* &&
        id=$(submit gridrun --detach -hosts s0:1,s1:1 -n 2 "${@:2}" sh -c "$1
            cd $LAB_PUBLIC/marks && touch \$GRIDRUN_SITE; until test -e go; do sleep 0.1; done") &&
        wait_until test -e "$LAB_PUBLIC/marks/s0" -a -e "$LAB_PUBLIC/marks/s1"
}

finish() {
    touch "$LAB_PUBLIC/marks/go"
}

reboot_submit_host() {
    lab_processes user | kill_all
}

received() {
    lab wanbytes user | cut -d ' ' -f 2
}

# Let that many more bytes reach the submit host, and then nothing until lab_unblock.
allow_bytes() {
    lab router nft -f - <<END
table ip blocks { chain forward { type filter hook forward priority -1;
    ip daddr $(lab_address user) quota over $1 bytes drop; }; }
END
}

# has_hidden_bytes FOLDER [SIZE]
has_hidden_bytes() {
    [ -n "$(find "$1" -name '.gridrun-*' -type f -size +"${2:-1000k}" 2>/dev/null)" ]
}

test_expect_success 'two sites are up' '
    lab_start 2 0 10 nat && lab_start_site s0 mapped fork && lab_start_site s1 self fork &&
    mkdir -m 777 $LAB_PUBLIC/marks && head -c 12M /dev/urandom >$LAB_PUBLIC/big
'

test_expect_success 'gridfetch copies files and folders from a running job' '
    detach "mkdir -p logs/deep; echo \$GRIDRUN_SITE >\"logs/deep/a b\"; echo same >common
        test \$PMI_RANK = 0 || cp $LAB_PUBLIC/big ." &&
    submit gridfetch $id --to got/%s logs/deep common &&
    test_lines "got/s0/logs/deep/a b" s0 && test_lines "got/s1/logs/deep/a b" s1 &&
    test_lines got/s1/common same && test ! -e got/s1/big &&
    submit gridfetch $id big common && cmp big $LAB_PUBLIC/big && test_lines common same
'

test_expect_success 'different content under one name is an error, and both are kept' '
    test_expect_code 125 submit gridfetch $id --to all 2>err && test_grep "put %s in --to" err &&
    test_lines "all/logs/deep/a b" s0 && test_lines "all/logs/deep/a b.from-s1" s1 &&
    cmp all/big $LAB_PUBLIC/big
'

test_expect_success 'a path that is nowhere, or leads out, is refused' '
    test_expect_code 125 submit gridfetch $id --to some absent common 2>err &&
    test_grep "no working directory of the job has absent" err && test_lines some/common same &&
    for path in ../x a/.. /tmp ""; do
        test_expect_code 125 submit gridfetch $id "$path" 2>err &&
        test_grep "not a path within" err || return
    done
'

test_expect_success 'it goes on after a reset' '
    allow_bytes 8000000 && { exec_on user $LAB_ACCOUNT gridfetch $id --to reset big & } && copy=$! &&
    wait_until has_hidden_bytes reset && lab_reset user >resets && lab_unblock &&
    test_exits $copy 0 && cmp reset/big $LAB_PUBLIC/big && test "$(ls -A reset)" = big
'

test_expect_success 'after the job has ended too, and from where an interrupted copy stopped' '
    finish && submit gridstat --wait $id && wait_until no_job_runs &&
    allow_bytes 8000000 && { exec_on user $LAB_ACCOUNT gridfetch $id --to later big & } && copy=$! &&
    wait_until has_hidden_bytes later 2M && kill -INT $copy && test_exits $copy 130 &&
    lab_reset s1 >resets && lab_unblock && test ! -e later/big && before=$(received) &&
    submit gridfetch $id --to later big && cmp later/big $LAB_PUBLIC/big &&
    test $(($(received) - before)) -lt 11500000 && test "$(ls -A later)" = big && nothing_is_left
'

test_expect_success 'a directory that was not made for the job is not copied whole' '
    detach "echo text >note" -wdir /home/$LAB_ACCOUNT && finish &&
    test_expect_code 125 submit gridfetch $id --to home 2>err && test_grep "not its own" err &&
    submit gridfetch $id --to home note && test "$(ls -A home)" = note && nothing_is_left
'

test_expect_success 'after a reboot, gridattach brings the files of a running job home' '
    detach "echo \$GRIDRUN_SITE | tee result" --out result=results/%s && reboot_submit_host &&
    background exec_on user $LAB_ACCOUNT env -C / gridattach $id >out && attached=$! &&
    wait_until has_lines 2 out && finish && test_exits $attached 0 &&
    test_lines results/s0 s0 && test_lines results/s1 s1 && nothing_is_left
'

test_expect_success 'so does gridstat, for one whose managers have long gone' '
    detach "cp $LAB_PUBLIC/big result" --lease 3 --out result=late/%s && reboot_submit_host &&
    finish && wait_until no_job_runs && test ! -e late &&
    wait_until eval "test \$(submit gridstat --brief $id) = success" &&
    cmp late/s0 $LAB_PUBLIC/big && cmp late/s1 $LAB_PUBLIC/big && nothing_is_left
'

test_expect_success 'a job is no success until its files are home, and a reboot meanwhile loses none' '
    detach "cp $LAB_PUBLIC/big result" --out result=halfway/%s && allow_bytes 8000000 && finish &&
    wait_until has_hidden_bytes halfway && test $(submit gridstat --brief $id) = running &&
    reboot_submit_host && lab_reset s0 >resets && lab_reset s1 >resets && lab_unblock &&
    submit gridstat --wait $id &&
    cmp halfway/s0 $LAB_PUBLIC/big && cmp halfway/s1 $LAB_PUBLIC/big &&
    test "$(ls -A halfway | xargs)" = "s0 s1" && nothing_is_left
'

test_expect_success 'a signal during stage-out leaves no part of a file, and gridfetch still gets it' '
    for signal in INT KILL; do
        allow_bytes 8000000 &&
        background exec_on user $LAB_ACCOUNT gridrun --lease 4 --report report.json -hosts s0 -n 1 \
            --out big=$signal/big cp $LAB_PUBLIC/big . 2>err && job=$! &&
        wait_until has_hidden_bytes $signal && kill -$signal $job &&
        wait_until eval "! has_hidden_bytes $signal" && lab_unblock &&
        test_exits $job $((128 + $(kill -l $signal))) && nothing_is_left &&
        test -z "$(ls -A $signal)" && test_json report.json ".reason == \"cancelled\"" &&
        submit gridfetch $(jq -r .job report.json) --to $signal && cmp $signal/big $LAB_PUBLIC/big ||
        return
    done
'

test_expect_success 'a % in --to that means nothing is refused' '
    test_expect_code 125 gridfetch --to 50%done abcdefghij 2>err && test_grep -e "--to: .*%%" err
'

test_done
