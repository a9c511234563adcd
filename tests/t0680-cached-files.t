#!/bin/bash
test_description='staging where hosts cache what they know of shared files, as on NFS'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

HOME_THERE=/home/$LAB_ACCOUNT

at_s0() {
    submit gridrun -hosts s0 -n 1 "$@"
}

# What a rank runs to wait for the test, and what the test does about that.
PAUSE="touch \$MARKS/began; until test -e \$MARKS/go; do sleep 0.02; done"
await_pause() {
    wait_until test -e "$MARKS/began"
}

sites_are_tidy() {
    ! find "$WORK"/homes/s?/"$LAB_ACCOUNT/gridrun" -mindepth 1 | grep .
}

test_expect_success 'set up two sites whose heads and nodes remember for a minute' '
    lab_start 2 1 0 nat && MARKS=$LAB_PUBLIC/marks && mkdir -m 777 $MARKS && PAUSE=${PAUSE//\$MARKS/$MARKS} &&
    for host in s0 s1 s0n0; do lab_cache $host /home 60 || return; done &&
    lab_start_site s0 mapped ssh && lab_start_site s1 self ssh
'

test_expect_success 'the result of a short job is found' '
    at_s0 --out r.txt --out deep/er/r sh -c "mkdir -p deep/er; echo 42 | tee r.txt >deep/er/r" &&
    test_lines r.txt 42 && test_lines deep/er/r 42 && sites_are_tidy
'

test_expect_success 'at each of two sites' '
    submit gridrun -hosts s0:1,s1:1 -n 2 --out r=r.%s sh -c "echo \$GRIDRUN_SITE >r" 2>err &&
    test_lines r.s0 s0 && test_lines r.s1 s1 && test_must_be_empty err && sites_are_tidy
'

test_expect_success 'an input that grew, shrank, was replaced or became a folder comes back as it is' '
    submit sh -c "mkdir d; for f in state d/grew d/shrank d/replaced d/folder d/same; do echo first >\$f; done" &&
    at_s0 --in state --in d --out state --out d=back sh -c "echo second | tee -a state >>d/grew; cd d
        echo 1 >shrank; echo other >new; mv new replaced; rm folder; mkdir folder; echo in >folder/f; echo x >made" &&
    test_lines state first second && (cd back && cat grew shrank replaced folder/f made same) >all &&
    test_lines all first second 1 other in x first && sites_are_tidy
'

test_expect_success 'an input that the job changed and nobody fetched is not removed' '
    at_s0 --in state sh -c "echo third >>state" 2>err && test_grep "left files in" err &&
    test_lines "$WORK/homes/s0/$LAB_ACCOUNT"/gridrun/*/state first second third &&
    rm -r "$WORK/homes/s0/$LAB_ACCOUNT"/gridrun/*
'

test_expect_success 'gridfetch just before the end does not make the result stale' '
    job=$(at_s0 --detach --out log --out late sh -c "echo 1 >log; $PAUSE; echo 2 | tee late >>log") &&
    await_pause && submit gridfetch $job log && test_expect_code 125 submit gridfetch $job late &&
    touch $MARKS/go && submit gridstat --wait $job && test_lines log 1 2 && test_lines late 2 && sites_are_tidy
'

test_expect_success 'a copy that the site makes is whole' '
    echo "&(resourceManagerContact=s0)(executable=sh)(arguments=-c \"echo more >>state\")
        (directory=\$(GRIDRUN_JOB_DIRECTORY))(file_stage_in=(\$(HERE)/log state))
        (file_stage_out=(state $HOME_THERE/copy))" >job.rsl &&
    submit gridrun job.rsl && test_lines "$WORK/homes/s0/$LAB_ACCOUNT/copy" 1 2 more && sites_are_tidy
'

test_expect_success 'a node reads the new input, not the one that it saw in the last job' '
    as_user s0 mkdir $HOME_THERE/fixed && submit mkdir in && submit sh -c "echo 1 >in/deck" &&
    at_s0 -wdir $HOME_THERE/fixed --in in sh -c "cat in/deck; test ! -e in/more" >out && test_lines out 1 &&
    submit sh -c "echo a longer one >in/deck; echo more >in/more" &&
    at_s0 -wdir $HOME_THERE/fixed --in in cat in/deck in/more >out && test_lines out "a longer one" more
'

test_expect_success 'an edit on another host that shares the submit folder is seen, and kept' '
    rm $MARKS/* && submit mkdir shared && submit sh -c "echo first >shared/ck" && lab_cache user $PWD/shared 60 &&
    background at_s0 --in shared/ck --out shared sh -c "$PAUSE; echo job | tee shared/ck >shared/new" 2>err &&
    job=$! && await_pause && submit test ! -e shared/new && echo mine | tee shared/ck >shared/new &&
    touch $MARKS/go && test_exits $job 125 && (cd shared && cat ck new) >all && test_lines all mine mine &&
    test_lines shared/ck.from-s0 job && test_lines shared/new.from-s0 job
'

# The login's processes run on the head, which caches what the node writes.
test_expect_success 'gridclean at an ssh site sees what a node has changed since the fetch' '
    home=$WORK/homes/s1/$LAB_ACCOUNT && mkdir -p $home/.config/gridrun &&
    printf "[jobmanager]\nbackend = ssh\nnodes = s1n0\nkeep_open = 0\n" >$home/.config/gridrun/agent.conf &&
    submit gridrun --name litter --report report -hosts ssh://s1 -n 1 sh -c "mkdir d; echo 1 >d/a" &&
    folder=$(jq -r ".subjobs[0].workdir" report) && test_json report ".ranks[0].node == \"s1n0\"" &&
    test_expect_code 125 submit gridclean litter 2>err && test_grep "1 file that nobody fetched" err &&
    submit gridfetch litter --to got && submit gridclean --dry-run litter &&
    as_user s1n0 sh -c "echo 2 >$folder/d/a; echo 3 >$folder/d/b" &&
    test_expect_code 125 submit gridclean litter 2>err && test_grep "2 files that nobody fetched" err &&
    submit gridfetch litter --to got && cat got/d/* >all && test_lines all 2 3 &&
    submit gridclean --cache litter >out && test_grep "^removed $folder at site ssh://s1" out &&
    ! find $home -name "$(jq -r .job report)*" | grep .
'

test_done
