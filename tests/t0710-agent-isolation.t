#!/bin/bash
test_description='what one user, or a stranger, cannot do to the agent or to another user'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/api.sh"
skip_all_unless_root

API_VIA=submit API_ADDRESS=s0:2119
OTHER_UID=52121 PROJECT_GID=52122
SPOOL=$WORK/s0/spool

# The hosts have these very files mounted, so they are added to in place.
add_accounts() {
    echo "other:x:$OTHER_UID:$OTHER_UID::/tmp:/bin/sh" >>"$WORK/etc/passwd" &&
        echo "other:*:::::::" >>"$WORK/etc/shadow" &&
        printf '%s\n' "other:x:$OTHER_UID:" "project:x:$PROJECT_GID:$LAB_ACCOUNT" >>"$WORK/etc/group"
}

# add_subject NAME ACCOUNT: its proxy is NAME/proxy.pem.
add_subject() {
    make_user "$1" "$WORK/ca" "/O=Test/CN=$1" && chown -R "$LAB_UID" "$1" &&
        gridadmin map --config "$WORK/s0/agent.conf" "/O=Test/CN=$1" "$2"
}

# With our own PAM file, the head's own limits, and things in hand that no job may inherit.
start_agent() {
    mkdir "$WORK/s0/pam.d" && cp /etc/pam.d/common-* "$WORK/s0/pam.d/" &&
        cp "$SOURCE_DIR/system/pam.d/gridrun" "$WORK/s0/pam.d/" &&
        echo "$LAB_ACCOUNT - nofile 777" >"$WORK/s0/limits.conf" &&
        on s0 mount --bind "$WORK/s0/pam.d" /etc/pam.d &&
        on s0 mount --bind "$WORK/s0/limits.conf" /etc/security/limits.conf &&
        start_daemon "$WORK/s0/agent" exec_on s0 root setpriv --groups 4 env ADMIN_SECRET=hidden sh -c \
            "umask 0; exec gridagent --config $WORK/s0/agent.conf 7<$WORK/s0/hostkey.pem" &&
        logged s0 'listening on'
}

as_other() {
    (exec_on "$1" other "${@:2}")
}

# denied COMMAND...
denied() {
    ! "$@" >denied.out 2>&1 && test_grep "Permission denied" denied.out
}

# Print what each process of the account at s0 has in hand. Fails if that changes meanwhile.
describe_processes() {
    local pid
    pids=$(ip netns pids "lab-$LAB_NAME-s0" | xargs ps -o pid=,uid= -p | awk "\$2 == $LAB_UID { print \$1 }")
    for pid in $pids; do
        ls -l "/proc/$pid/fd" && tr '\0' '\n' <"/proc/$pid/environ" &&
            grep -E '^(Uid|CapPrm|CapAmb)' "/proc/$pid/status" | xargs || return
    done >held.state
}

# wont_start PATTERN: neither --check nor the agent accepts the site as it is.
wont_start() {
    test_expect_code 125 on s0 gridagent --config "$WORK/s0/agent.conf" --check 2>err &&
        test_grep "$1" err
}

test_expect_success 'a site with two accounts and three subjects starts' '
    lab_start 2 1 0 nat && add_accounts && lab_make_site s0 mapped fork &&
    site_set s0 jobmanager-ssh backend ssh && site_set s0 jobmanager-ssh nodes s0n0:2 &&
    add_subject Neighbour other && add_subject Colleague $LAB_ACCOUNT &&
    start_agent && on s0 gridagent --config "$WORK/s0/agent.conf" --check
'

test_expect_success 'a job has the groups of its account and the limits that PAM sets' '
    submit gridrun -hosts s0 -n 1 sh -c "id -G; ulimit -Hn; umask" >out &&
    test_lines out "$LAB_UID $PROJECT_GID" 777 0022
'

test_expect_success 'PAM can keep every account out' '
    on s0 sh -c "echo closed >/run/nologin" && test_when_finished "on s0 rm /run/nologin" &&
    api 403 GET /v1/site && test_grep "may not log in" answer && logged s0 "refused .*may not log in"
'

test_expect_success 'no process of a job has a descriptor, a variable or the key of the agent' '
    no_process_left &&
    background exec_on user $LAB_ACCOUNT gridrun -hosts s0 -n 1 sh -c "echo \$GRIDRUN_JOB.0; exec sleep 99" >held &&
    launcher=$! && wait_until has_lines 1 held && job=$(cat held) &&
    wait_until describe_processes && test "$(wc -w <<<"$pids")" -ge 4 &&
    ! grep -E "hostkey|agent\.log|ledger|ADMIN_SECRET" held.state &&
    test "$(grep ^Uid held.state | sort -u)" = \
        "Uid: $LAB_UID $LAB_UID $LAB_UID $LAB_UID CapPrm: 0000000000000000 CapAmb: 0000000000000000"
'

test_expect_success 'the processes that hold the host key are closed to the service account too' '
    doorman=$(on s0 ss -Hntp state established dst 198.18.0.1 | grep -oP "pid=\K[0-9]+") &&
    test_grep "^Uid:(.$LAB_SERVICE_UID){4}$" /proc/$doorman/status &&
    test_grep "^Groups:\s*$" /proc/$doorman/status && test_grep "^NoNewPrivs:.1" /proc/$doorman/status &&
    denied as_user s0 cat /proc/$doorman/environ &&
    denied on s0 setpriv --reuid=gridrun --regid=gridrun --clear-groups cat /proc/$doorman/environ
'

for subject in Neighbour Colleague; do
    test_expect_success "$subject cannot see, read, attach to, replace or cancel the job" '
        (
            X509_USER_PROXY=$PWD/$subject/proxy.pem &&
            api 200 GET /v1/jobs && test_json answer ".jobs == []" &&
            api 404 GET /v1/jobs/aaaaaaaaaa.0 && mv answer unknown &&
            for request in GET: DELETE: GET:/stdout GET:/stderr GET:/output POST:/link PUT:/stdin \
                PUT:/proxy PUT:/files/0; do
                api 404 ${request%:*} /v1/jobs/$job${request#*:} && test_cmp unknown answer || exit
            done
        ) && job_is running
    '
done

test_expect_success 'another account cannot read its spool, cache or proxy, or reach its manager' '
    mine=$SPOOL/accounts/$LAB_ACCOUNT && cp /bin/true staged && submit gridrun -hosts s0 -n 1 ./staged &&
    find $mine $SPOOL/registry $SPOOL/ledger -ignore_readdir_race >paths &&
    test_grep /proxy$ paths && test_grep /cache/. paths && test_grep /api$ paths &&
    as_other s0 xargs -I @ sh -c "test -r @ -o -w @ -o -x @ && echo @; true" <paths >reached &&
    test_must_be_empty reached &&
    denied as_user s0 ls $SPOOL/registry && denied as_user s0 touch $SPOOL/drained &&
    denied as_user s0 mv $mine $SPOOL/accounts/moved &&
    test_expect_code 1 as_user s0 gridadmin cancel --config "$WORK/s0/agent.conf" $job
'

test_expect_success 'without the key, nobody joins its gateway in any role' '
    for role in s1 l0 n0 r0; do
        test_must_fail as_other s0 timeout 20 openssl s_client -connect s0:2119 -tls1_3 -brief \
            -psk_identity "gridrun $job $role" -psk "$(printf "%064d" 0)" </dev/null 2>err &&
        test_grep "alert" err && ! grep ESTABLISHED err || return
    done &&
    test "$(on s0 ss -Hltnp | grep -c "gridagent\|gridrun")" = 1 &&
    job_is running && kill $launcher && test_exits $launcher 143
'

test_expect_success 'on a node, the proxy is private, can be replaced, and goes with the job' '
    api 200 POST /v1/jobs "$(shell_job "echo \$X509_USER_PROXY; sleep 99" | jq ".service = \"jobmanager-ssh\"")" &&
    job=$(jq -r .id answer) && jq -r .delegation answer >public.pem &&
    background api_curl /v1/jobs/$job/stdout -N >where && wait_until has_lines 1 where &&
    openssl x509 -new -force_pubkey public.pem -subj "$USER_SUBJECT/CN=1" -days 1 \
        -CA "$WORK/user/usercert.pem" -CAkey "$WORK/user/userkey.pem" -out signed.pem &&
    api 200 PUT /v1/jobs/$job/proxy "$(jq -Rs "{chain: .}" <signed.pem)" &&
    wait_until as_user s0n0 test -s "$(cat where)" && denied as_other s0n0 cat "$(cat where)" &&
    api_cancel && no_process_left && on s0n0 test ! -e "$(cat where)"
'

test_expect_success 'no name in a request leads out of the spool' '
    bait=/home/$LAB_ACCOUNT/bait && as_user s0 cp -r $mine/jobs/$job $bait &&
    up=../../../../../../../.. &&
    for name in .. . $up$bait ${up//\//%2f}${bait//\//%2f} $job/../$job $job%00 ../jobs/$job; do
        for tail in "" /stdout /output; do
            api 404 GET "/v1/jobs/$name$tail" || return
        done
    done &&
    api 400 POST /v1/jobs "$(as_user s0 cat $bait/submission.json | jq ".plan.id = \"../../abcd\"")" &&
    test_grep "id is 10" answer && no_process_left
'

test_expect_success 'old jobs are removed with the rights of their account, wherever its links lead' '
    mkdir -p "$WORK/s0/precious/old.0" && touch "$WORK/s0/precious/old.0/"{file,events} &&
    chmod 666 "$WORK/s0/precious/old.0/events" &&
    touch -d "1 year ago" "$WORK/s0/precious/old.0" $mine/jobs/$job &&
    as_other s0 ln -s "$WORK/s0/precious" $SPOOL/accounts/other/jobs &&
    reload_site s0 && wait_until test ! -e $mine/jobs/$job && no_process_left &&
    test -e "$WORK/s0/precious/old.0/file"
'

test_expect_success 'root accepts no site file that another account could change' '
    chmod o+w "$WORK/s0/grid-mapfile" && wont_start "agent.conf:[0-9]+: .*can change .*grid-mapfile" &&
    chmod o-w "$WORK/s0/grid-mapfile" &&
    cp "$WORK/s0/agent.conf" good.conf && test_when_finished "cp good.conf $WORK/s0/agent.conf" &&
    site_set s0 site spool /home/$LAB_ACCOUNT/spool && wont_start "can change /home/$LAB_ACCOUNT," &&
    mkdir "$WORK/homes/s0/$LAB_ACCOUNT/spool" && ln -s /home/$LAB_ACCOUNT/spool "$WORK/s0/link" &&
    site_set s0 site spool link && wont_start "can change /home/$LAB_ACCOUNT,"
'

test_expect_success '--check finds what only root could read' '
    chmod 700 "$WORK/s0/certificates" && test_when_finished "chmod 755 $WORK/s0/certificates" &&
    wont_start "s0/certificates: .*Permission denied"
'

test_expect_success "a user's text cannot forge a line of the log, or drive a terminal" '
    forged=$(printf "x\n2027-01-01T00:00:00.000Z gridagent: forged\033[2J") &&
    api 400 POST /v1/jobs "$(shell_job true | jq --arg text "$forged" ".service = \$text")" &&
    test_expect_code 127 submit gridrun -hosts s0 -n 1 "$forged" 2>err &&
    logged s0 "refused POST .*x.x0a2027.*forged.x1b" && logged s0 "ended: .*x.x0a2027.*forged.x1b" &&
    ! grep -P "^2027-01-01T00:00:00|\x1b" "$WORK/s0/agent.log" err
'

test_expect_success 'a flood from one address does not push out a slow client from another' '
    site_set s0 site max_strangers 8 && reload_site s0 && {
        submit bash -c "exec 8<>/dev/tcp/s0/2119; echo >slow; until test -e flooded; do sleep 0.05; done
            timeout 0.3 cat <&8" &
    } && slow=$! && wait_until test -e slow &&
    on s1 bash -c "for i in {1..50}; do exec {fd}<>/dev/tcp/s0/2119; first=\${first:-\$fd}; done
        timeout 10 cat <&\$first" &&
    logged s0 "dropped 198.18.2.1" && touch flooded && test_exits $slow 124
'

test_done
