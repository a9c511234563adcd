#!/bin/bash
test_description='an agent that starts as root: what root reads, PAM, and the lowest user id'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/api.sh"
skip_all_unless_root

check() {
    on s0 env LD_PRELOAD="$witness" gridagent --config "$WORK/s0/agent.conf" --check
}

# decoded_without_root LOG: there were CRLs to decode, and only the service account did that.
decoded_without_root() {
    grep -o 'CRL decoded by user.*' "$1" | sort -u >decoders &&
        test_lines decoders "CRL decoded by user $LAB_SERVICE_UID"
}

# has_checked COUNT: the warning about the grid-mapfile follows all reading of certificates.
has_checked() {
    (($(grep -c 'no account absent' "$WORK/s0/agent.log") >= $1))
}

map_to() {
    gridadmin map --config "$WORK/s0/agent.conf" "$USER_SUBJECT" "$1"
}

test_expect_success '--check wants the PAM file' '
    lab_start 1 0 0 nat && lab_make_site s0 mapped fork && witness=$LAB_PUBLIC/witness &&
    install -m 755 "$(compile_cached cc "$SOURCE_DIR/tests/programs/crl-witness.c" -shared -fPIC)" "$witness" &&
    mkdir "$WORK/s0/pam.d" && cp /etc/pam.d/common-* "$WORK/s0/pam.d/" &&
    on s0 mount --bind "$WORK/s0/pam.d" /etc/pam.d &&
    test_expect_code 125 check 2>err && test_grep "/etc/pam.d/gridrun: it is missing.*; copy" err &&
    cp "$SOURCE_DIR/system/pam.d/gridrun" "$WORK/s0/pam.d/" && check
'

test_expect_success '--check finds a revoked host certificate that only root can read, and root decodes no CRL' '
    gridadmin site old --ca "$WORK/ca" --name old --host s0 --backend fork &&
    gridadmin revoke --ca "$WORK/ca" old/hostcert.pem &&
    cp "$WORK"/ca/certificates/*.r0 "$WORK/s0/certificates/" && mkdir current &&
    cp -p "$WORK"/s0/host{cert,key}.pem current/ && test_when_finished "cp -p current/* $WORK/s0/" &&
    install -m 600 old/host{cert,key}.pem "$WORK/s0/" && check 2>err &&
    test_grep "warning: .*hostcert.pem: .*was revoked" err && decoded_without_root err
'

# The daily check is the one that runs at the start and after a reload.
test_expect_success 'nor at the start, on a reload or for a connection' '
    echo "/CN=Nobody absent" >>"$WORK/s0/grid-mapfile" &&
    start_daemon "$WORK/s0/agent" exec_on s0 root env LD_PRELOAD="$witness" \
        gridagent --config "$WORK/s0/agent.conf" &&
    wait_until has_checked 1 && reload_site s0 && wait_until has_checked 2 &&
    submit gridrun -hosts s0 -n 1 true && decoded_without_root "$WORK/s0/agent.log"
'

test_expect_success 'root has no library of TLS or HTTP loaded' '
    maps=/proc/$(cat "$WORK/s0/agent.pid")/maps && test_grep libpam $maps &&
    ! grep -E "libssl|libnghttp2|libevent" $maps
'

test_expect_success 'the server that speaks TLS is started again if it is killed' '
    list_descendants | awk "/ --preauth-server\$/ { print \$1 }" >servers && test -s servers &&
    kill_all <servers && wait_until is_gone $(tail -n 1 servers) && submit gridrun -hosts s0 -n 1 true
'

count_as_root() {
    list_descendants | awk '$2 ~ /gridagent$/ { print $1 }' | xargs ps -o uid= -p | grep -cx ' *0'
}

test_expect_success 'if it is stopped, no process of root waits for it past the handshake timeout' '
    site_set s0 site handshake_timeout 1s && reload_site s0 && no_process_left &&
    list_descendants | awk "/ --preauth-server\$/ { print \$1 }" >servers && before=$(count_as_root) &&
    kill -STOP $(cat servers) && test_when_finished "kill -CONT \$(cat servers)" &&
    test_expect_code 125 submit gridrun -hosts s0 --connect-timeout 1.5 -n 1 true &&
    wait_until eval "test \$(count_as_root) = $before"
'

# The hosts have these very files mounted, so they are written in place.
test_expect_success 'min_uid admits people whose ids are below 1000' '
    echo "veteran:x:501:$LAB_UID::/tmp:/bin/sh" >>"$WORK/etc/passwd" &&
    echo "veteran:*:1::::::" >>"$WORK/etc/shadow" && map_to veteran &&
    test_expect_code 125 submit gridrun -hosts s0 -n 1 id -u 2>err && test_grep "veteran.*min_uid" err &&
    check 2>err && test_grep "warning: .*grid-mapfile:1: .*min_uid" err &&
    site_set s0 site min_uid 501 && reload_site s0 &&
    submit gridrun -hosts s0 -n 1 id -u >out && test_lines out 501 &&
    site_set s0 site min_uid 502 && reload_site s0 &&
    test_expect_code 125 submit gridrun -hosts s0 -n 1 id -u
'

test_expect_success 'but never root, nobody or the service account' '
    site_set s0 site min_uid 1 && reload_site s0 &&
    for account in root nobody gridrun; do
        map_to $account && test_expect_code 125 submit gridrun -hosts s0 -n 1 true 2>err &&
            test_grep "\"$account\", but jobs never run" err || return
    done &&
    site_set s0 site min_uid 0 && test_expect_code 125 check 2>err &&
    test_grep "agent.conf:[0-9]+: min_uid: jobs never run as root" err
'

test_done
