#!/bin/bash
test_description="the lab's WAN has the rate and the loss that it is given"
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# bare_lab NAME: one site and no accounts, behind a WAN that the environment describes.
bare_lab() {
    LAB_NAME=${WORK##*.}$1 LAB_PATH=$PATH
    at_exit "LAB_NAME=$LAB_NAME lab down"
    lab up 1 0 20 open
}

# delivered COUNT: send that many full datagrams in one burst, and print how many arrived.
delivered() {
    on s0 nft "add table ip count; add counter ip count in
        add chain ip count input { type filter hook input priority 0; }
        add rule ip count input udp dport 9 counter name in drop
        add rule ip count input udp dport 7 drop" &&
        on user bash -c 'exec 3>/dev/udp/s0/7; until [ -n "$(ip neigh show nud reachable)" ]; do
            echo >&3; sleep 0.1; done; sleep 0.1' &&
        on user bash -c "dd if=/dev/zero bs=1400 count=$1 status=none >/dev/udp/s0/9" &&
        wait_until is_refused &&
        on s0 nft list counter ip count in | awk '/packets/ { print $2 }'
}

# The WAN keeps order, so this answer comes after the last datagram.
is_refused() {
    on user timeout 2 bash -c ': </dev/tcp/s0/9' 2>&1 | grep -q refused
}

test_expect_success 'with no rate and no loss, a burst arrives whole' '
    bare_lab a && test "$(delivered 500)" = 500
'

test_expect_success 'with a rate, what does not fit the queue is dropped' '
    LAB_MBIT=0.1 bare_lab b && count=$(delivered 500) && test $count -gt 0 && test $count -lt 250
'

test_expect_success 'with loss, about that share is missing' '
    LAB_LOSS_PERCENT=10 bare_lab c && count=$(delivered 500) &&
    test $count -gt 420 && test $count -lt 480
'

test_done
