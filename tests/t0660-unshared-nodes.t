#!/bin/bash
test_description='staging in the lab: nodes without the files of their head, a full disk, the WAN'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

nodes() {
    submit gridrun -hosts s0 -n 2 "$@"
}

at_first_node() {
    submit gridrun -hosts s0 -n 1 "$@"
}

left_on() {
    as_user "$1" find "/home/$LAB_ACCOUNT/gridrun" -mindepth 1
}

test_expect_success 'set up a site whose two nodes each have a work folder of their own' '
    lab_start 2 2 10 nat && lab_make_site s0 mapped ssh && lab_start_site s0 &&
    as_user s0 mkdir "/home/$LAB_ACCOUNT/gridrun" &&
    lab_hide s0n0 "/home/$LAB_ACCOUNT/gridrun" && lab_hide s0n1 "/home/$LAB_ACCOUNT/gridrun" &&
    mkdir -p in/sub && echo data >in/sub/file && head -c 5000000 /dev/urandom >in/big &&
    printf "#!/bin/sh\nmkdir -p out; cat in/sub/file - >out/\$(hostname); cp in/big out/\n" >app
'

test_expect_success 'each gets the program and the inputs, and their outputs are merged' '
    echo typed | nodes --in in --out out ./app 2>err && test_must_be_empty err &&
    test_lines out/s0n0 data typed && test_lines out/s0n1 data && cmp in/big out/big &&
    test -z "$(left_on s0; left_on s0n0; left_on s0n1)"
'

test_expect_success '--sync and patterns work through the nodes' '
    submit sh -c "mkdir synced && cd synced && echo 1 >a.in && echo 2 >b.cfg && echo 3 >c.o && cp /bin/sh .sh" &&
    submit env -C synced gridrun -hosts s0 -n 2 --sync --exclude "*.o" ./.sh -c "cat * >.all-\$PMI_RANK" &&
    test_lines synced/.all-0 1 2 && test_lines synced/.all-1 1 2 &&
    nodes --in "synced/*.in=." --in "synced/*.cfg=." --out "*.log=logs" --out "*.in=logs" \
        sh -c "cat *.in *.cfg >\$PMI_RANK.log" && ls logs >names && test_lines names 0.log 1.log &&
    test_lines logs/1.log 1 2 && test -z "$(left_on s0; left_on s0n0; left_on s0n1)"
'

test_expect_success 'a file that one node changed wins over the copies that nobody touched' '
    nodes --in in --out in=changed sh -c "test \$PMI_RANK = 0 || echo more >>in/sub/file" &&
    test_lines changed/sub/file data more && cmp in/big changed/big
'

test_expect_success 'a copy of an input that kept its time is a result' '
    nodes --in in --out in=copied cp -p in/sub/file in/twin && test_lines copied/twin data
'

test_expect_success 'so is an input that a node wrote again alike, or gave another mode' '
    nodes --in in --out .=again sh -c "echo data >in/sub/file; chmod +x in/big" &&
    test_lines again/in/sub/file data && test -x again/in/big
'

test_expect_success 'outputs come back after a rank has crashed' '
    test_expect_code 139 nodes --out last sh -c "test \$PMI_RANK = 0 && exec sleep 60
        echo words >last; kill -SEGV \$\$" &&
    test_lines last words
'

test_expect_success 'different content from two nodes is an error, and both are kept' '
    test_expect_code 125 nodes --out name sh -c "hostname >name" 2>err &&
    test_grep "sent different content" err &&
    kept=$(sed -n "s/.*different content for \(.*\), so.*/\1/p" err) &&
    as_user s0 sh -c "cat $kept $kept.from-*" >both && test_lines both s0n0 s0n1
'

test_expect_success 'files that are left on a node are pointed out' '
    nodes sh -c "test \$PMI_RANK = 0 || touch forgotten" 2>err &&
    test_grep "site s0: node s0n1: the job left files in /home/" err
'

test_expect_success 'the working directory may exist on the nodes alone' '
    as_user s0n0 mkdir /tmp/local && as_user s0n1 mkdir /tmp/local && rm -r out &&
    nodes -wdir /tmp/local --in in --out out ./app </dev/null &&
    test_lines out/s0n1 data && ! as_user s0 test -e /tmp/local
'

test_expect_success 'there too an input that the job left alone is no result' '
    submit sh -c "mkdir state; echo 0 | tee state/ck >state/deck" && stat -c "%i %y" state/deck >before &&
    nodes -wdir /tmp/local --in state --out state sh -c "test \$PMI_RANK = 0 || echo 1 >state/ck" &&
    test_lines state/ck 1 && stat -c "%i %y" state/deck | cmp before -
'

test_expect_success 'a helper that is told to end sends its outputs first' '
    background nodes --out saved sh -c "echo \$PPID; test \$PMI_RANK = 0 || echo so far >saved; echo up; exec sleep 99" \
        >said 2>err && job=$! && wait_until has_lines 4 said && kill $(grep -v up said) &&
    test_exits $job 125 && test_grep "helper was told to end" err && test_lines saved "so far"
'

test_expect_success 'the outputs of a node that is lost are named, and those of the others come' '
    background nodes --out part sh -c "mkdir part; touch part/\$(hostname); echo \$(hostname) \$PPID; exec sleep 99" \
        >said 2>err && job=$! && wait_until has_lines 2 said && kill -KILL $(sed -n "s/^s0n1 //p" said) &&
    test_exits $job 125 && test_grep "cannot bring /home/.*/part from node s0n1, " err &&
    test "$(ls part)" = s0n0 && left_on s0n1 | grep part/s0n1
'

test_expect_success 'the proxy of a job whose processes were all killed goes with the next job' '
    background submit gridrun -hosts s0 -n 2 sh -c "[ \$PMI_RANK = 1 ] || echo \$X509_USER_PROXY; exec sleep 99" >kept &&
    other=$! &&
    wait_until has_lines 1 kept &&
    background at_first_node sh -c "echo \$X509_USER_PROXY \$PPID \$(ps -o ppid= \$PPID); exec sleep 99" >said &&
    job=$! && wait_until has_lines 1 said && read -r proxy helpers <said &&
    kill_together $helpers && test_exits $job 125 && as_user s0n0 test -e $proxy &&
    at_first_node true && wait_until as_user s0n0 test ! -e $proxy && as_user s0n0 test -e $(cat kept) &&
    submit gridcancel $(submit gridstat --json | jq -r ".[] | select(.state == \"running\").job") &&
    test_exits $other 143
'

test_expect_success 'stdin from the submit host reaches a node' '
    echo "&(resourceManagerContact=s0)(count=2)(executable=/bin/cat)(stdin=\$(HERE)/last)" >job.rsl &&
    submit gridrun job.rsl >out.txt && test_lines out.txt words
'

test_expect_success 'nodes that do share the files of their head send none of them back' '
    lab_start_site s1 mapped ssh &&
    submit gridrun -hosts s1 -n 2 --in in --out log sh -c "test \$PMI_RANK = 0 || sleep 0.5
        cat in/sub/file >>log" && test_lines log data data
'

test_expect_success 'the same job again puts under 100 KB on the WAN' '
    before=$(lab wanbytes user) && nodes --in in true && after=$(lab wanbytes user) &&
    test $((${after/ /+} - (${before/ /+}))) -lt 100000
'

test_expect_success 'a full disk at the site is named, and no part of the file stays' '
    as_user s1 mkdir /tmp/tiny && on s1 mount -t tmpfs -o size=1m,mode=777 tmpfs /tmp/tiny &&
    test_expect_code 125 submit gridrun -hosts s1 -n 1 -wdir /tmp/tiny --in in/big=big true 2>err &&
    test_grep "site s1: cannot write /tmp/tiny/big: No space left" err &&
    test -z "$(on s1 ls -A /tmp/tiny)"
'

test_expect_success 'a full disk here leaves the old file, and the new one at the site' '
    mkdir tiny && on user mount -t tmpfs -o size=1m,mode=777 tmpfs "$PWD/tiny" &&
    submit sh -c "echo old >tiny/big" &&
    test_expect_code 125 submit gridrun -hosts s1 -n 1 --in in --out in/big=tiny/big true 2>err &&
    test_grep "No space left.*kept at the site, in /home/.*/in/big" err &&
    test "$(submit sh -c "ls -A tiny; cat tiny/big" | xargs)" = "big old" && no_process_left
'

test_done
