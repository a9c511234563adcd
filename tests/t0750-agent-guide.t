#!/bin/bash
test_description='docs/administration.md works, command by command'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# The head gets an /etc and a /var/lib of its own, without the service account.
prepare_head() {
    on s0 sh -ec '
        cp -a /etc "$1/etc" && mount --bind "$1/etc" /etc
        sed -i /^gridrun:/d /etc/passwd /etc/group /etc/shadow
        rm -rf /etc/gridrun && cp "$2/gridrun/etc/pam.d/gridrun" /etc/pam.d/
        mount -t tmpfs -o mode=755 tmpfs /var/lib && mount -t tmpfs tmpfs /var/log
        mkdir /home/root' sh "$WORK/s0" "$LAB_PUBLIC"
}

unit_says() {
    sed -n "s/^$1=//p" "$LAB_PUBLIC/gridrun/lib/systemd/system/gridagent.service"
}

# The lab has no systemd. This does what the installed unit tells it to.
systemctl() {
    local start
    start=$(unit_says ExecStart)
    case $1 in
    enable)
        start_daemon "$WORK/s0/agent" exec_on s0 root sh -c "exec ${start#/*/sbin/}" &&
            await_log "$WORK/s0/agent" 'listening on'
        ;;
    reload)
        on s0 env MAINPID="$(cat "$WORK/s0/agent.pid")" sh -c "$(unit_says ExecReload)" &&
            await_log "$WORK/s0/agent" reloaded
        ;;
    restart) [ "$(unit_says KillMode)" = process ] && stop_site s0 && systemctl enable ;;
    *) false ;;
    esac
}

on_laptop() {
    submit env -u X509_CERT_DIR bash -c "$1"
}

# follow HEADING: run that section's commands. The last one's output is left in ./out.
# The lab's names replace the guide's, the key gets no passphrase, since nobody could type it, and
# scp does without SFTP, which the lab's sshd lacks.
follow() {
    local prompt command
    sed -n "/^## $1/,/^## /p" "$SOURCE_DIR/docs/administration.md" | grep -E '^(north#|laptop\$) ' |
        sed "s/north\.example\.org/s0/g; s/n01:16 n02:16/s0n0:16 s0n1:16/; s/k3x9q2mfa1/${job:-}/
            s/ -keyout/ -noenc&/; s/ scp / scp -O /" >commands && [ -s commands ] || return
    while read -r -u 9 prompt command; do
        echo "$prompt $command"
        # shellcheck disable=SC2086
        case $prompt$command in
        north#systemctl*) $command ;;
        north#*) on s0 bash -c "$command" ;;
        *) on_laptop "$command" ;;
        esac >out || return
        cat out >>transcript
    done 9<commands
}

test_expect_success 'an administrator makes a site' '
    lab_start 1 2 0 nat && prepare_head && follow Install && follow "Make the site"
'

test_expect_success 'a user is admitted, and runs a job on its nodes' '
    follow "Admit a user" && test_lines out s0n0 s0n1
'

test_expect_success 'a job runs on while a setting is changed' '
    follow "Change a setting" && job=$(tail -n 1 transcript) &&
    wait_until eval "on_laptop \"gridstat --json $job\" | grep -q \"state.*running\""
'

test_expect_success 'the site is drained and resumed' '
    follow "Take the site down" && test_grep "^$job.0 +tester +running .* sleep +s0n0 " transcript &&
    test_grep "^$job.0 +tester +failed:143" out &&
    test_expect_code 143 on_laptop "gridstat --wait $job" &&
    on_laptop "gridrun -hosts s0 -n 1 true"
'

test_expect_success 'the steps of an upgrade leave a working site' '
    follow Upgrade && on_laptop "gridrun -hosts s0 -n 1 true"
'

test_expect_success 'the user is shut out' '
    follow "Shut a user out" &&
    test_expect_code 125 on_laptop "gridrun -hosts s0 -n 1 true" 2>err && test_grep revoked err
'

test_done
