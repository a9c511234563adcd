#!/bin/bash
test_description='the lab is the network that the other tests take it for'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# connects HOST ADDRESS PORT
connects() {
    on "$1" timeout "${patience:-20}" bash -c ": </dev/tcp/$2/$3"
}

cannot_connect() {
    ! patience=0.5 connects "$@"
}

find_sleeper() {
    sleeper=$(list_leftovers | sed -n 's/^\([0-9]*\) sleep 99$/\1/p') && [ -n "$sleeper" ]
}

test_expect_success 'the lab starts' '
    lab_start 2 1 20 nat
'

test_expect_success 'the WAN reaches heads, and no nodes' '
    connects user s0 22 && connects s0 s1 22 && connects s0 s0n0 22 && connects s0n0 s0 22 &&
    cannot_connect user 198.19.0.10 22 &&
    cannot_connect s0n0 198.18.2.1 22
'

test_expect_success 'a cut site is out of reach until it is healed' '
    lab cut s1 && cannot_connect user s1 22 && connects user s0 22 &&
    lab heal s1 && connects user s1 22
'

test_expect_success 'the account exists in the lab alone' '
    test "$(as_user s0n0 id -u)" = $LAB_UID &&
    ! getent passwd $LAB_UID
'

test_expect_success 'the key of a site opens its own hosts only' '
    test "$(as_user s0 ssh -o BatchMode=yes s0n0 hostname)" = s0n0 &&
    test_expect_code 255 as_user s0 ssh -o BatchMode=yes s1 true &&
    test "$(submit ssh -o BatchMode=yes s1 hostname)" = s1
'

test_expect_success 'a host sees only its own files' '
    touch mine "$WORK/s0/spooled" && as_user s0 touch /home/$LAB_ACCOUNT/shared &&
    submit test -e mine && on s0 test ! -e "$PWD/mine" &&
    on s0 test -e "$WORK/s0/spooled" && on s0n0 test ! -e "$WORK/s0/spooled" &&
    on s0n0 test -e /home/$LAB_ACCOUNT/shared && on s1 test ! -e /home/$LAB_ACCOUNT/shared &&
    lab_hide s0n0 /home/$LAB_ACCOUNT && on s0n0 test ! -e /home/$LAB_ACCOUNT/shared
'

test_expect_success 'a cached folder shows old names and sizes, and keeps its locks to itself' '
    home=/home/$LAB_ACCOUNT && lab_cache s1 /home 60 &&
    as_user s1n0 sh -c "echo 1 >$home/grows" &&
    test "$(as_user s1 stat -c %s $home/grows)" = 2 && as_user s1 test ! -e $home/new &&
    as_user s1n0 sh -c "echo 2 >>$home/grows && touch $home/new" &&
    test "$(as_user s1 stat -c %s $home/grows)" = 2 && as_user s1 test ! -e $home/new &&
    as_user s1 flock $home/grows ssh -o BatchMode=yes s1n0 flock -n $home/grows true &&
    test_expect_code 1 as_user s1 flock $home/grows flock -n $home/grows true
'

test_expect_success 'a process that is left on a node is found' '
    no_process_left &&
    as_user s1 ssh -o BatchMode=yes s1n0 "setsid sleep 99 </dev/null >/dev/null 2>&1 &" &&
    wait_until find_sleeper && kill $sleeper && no_process_left
'

test_done
