#!/bin/bash
test_description='whose account a job runs under'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# map_to ACCOUNT, at the site that maps accounts.
map_to() {
    echo "\"$USER_SUBJECT\" $1" >"$WORK/s0/grid-mapfile"
}

refused() {
    test_expect_code 125 submit gridrun -hosts s0 -n 1 touch /tmp/ran 2>err &&
        test_grep "^gridrun: site s0: .*$1" err &&
        on s0 test ! -e /tmp/ran && no_process_left
}

# Print the user id of each process at s0 that holds a connection from the submit host.
owners_of_connections() {
    on s0 ss -Hntp state established dst 198.18.0.1 | grep -oP 'pid=\K[0-9]+' |
        xargs ps -o uid= -p | sort -u | xargs -n 1
}

test_expect_success 'two sites run jobs on their heads' '
    lab_start 2 0 0 nat &&
    lab_start_site s0 mapped fork && lab_start_site s1 self fork &&
    build_program hello &&
    submit gridrun -hosts s0:2,s1:1 -n 3 ./hello >out &&
    test_lines out "rank "{0,1}" of 3 at s0, sum 3" "rank 2 of 3 at s1, sum 3"
'

test_expect_success 'in both modes a rank has the rights of the account, and no more' '
    submit gridrun -hosts s0,s1 -n 2 sh -c "echo \$HOME \$LOGNAME \
        \$(grep -E \"^(Uid|Gid|Groups|CapPrm):\" /proc/self/status)" >out &&
    ids="$LAB_UID $LAB_UID $LAB_UID $LAB_UID" &&
    line="/home/$LAB_ACCOUNT $LAB_ACCOUNT Uid: $ids Gid: $ids Groups: $LAB_UID CapPrm: 0000000000000000" &&
    test_lines out "$line" "$line"
'

test_expect_success 'a rank cannot read the host key, and inherits no file of the agent' '
    test_expect_code 1 submit gridrun -hosts s0 -n 1 cat "$WORK/s0/hostkey.pem" 2>err &&
    test_grep "Permission denied" err &&
    submit gridrun -hosts s0 -n 1 ls -l /proc/self/fd >out &&
    test_grep " 0 -> " out && ! grep -E "$WORK/s0/(agent|host|grid)" out
'

test_expect_success 'the service account speaks to the network, and root does not' '
    background exec_on user $LAB_ACCOUNT gridrun -hosts s0 -n 1 sh -c "echo; sleep 99" >waiting &&
    job=$! && wait_until has_lines 1 waiting &&
    owners_of_connections >owners &&
    kill $job && test_exits $job 143 &&
    test_grep -x $LAB_SERVICE_UID owners && ! grep -x 0 owners
'

test_expect_success 'a job never runs as root, or as a system or service account' '
    test_when_finished "map_to $LAB_ACCOUNT" &&
    for account in root daemon nobody gridrun; do
        map_to $account && refused $account || return
    done
'

test_expect_success 'an account that does not exist is refused' '
    test_when_finished "map_to $LAB_ACCOUNT" &&
    map_to absent && refused absent
'

# The hosts have this very file mounted, so it is written in place.
test_expect_success 'an account that has expired is refused' '
    cp "$WORK/etc/shadow" shadow && test_when_finished "cat shadow >$WORK/etc/shadow" &&
    sed "s/^$LAB_ACCOUNT:.*/$LAB_ACCOUNT:*:1:::::1:/" shadow >"$WORK/etc/shadow" &&
    refused $LAB_ACCOUNT
'

test_expect_success 'the site takes jobs again once that is put right' '
    submit gridrun -hosts s0 -n 1 true && no_process_left
'

test_done
