#!/bin/bash
test_description='whom the agent lets in, what it tells the others, and the proxy that a job gets'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/api.sh"

command -v grid-proxy-init >/dev/null && test_set_prereq GLOBUS
command -v faketime >/dev/null && test_set_prereq FAKETIME

# new_proxy FILE [OPTION...]
new_proxy() {
    gridproxy init -q -cert user/usercert.pem -key user/userkey.pem -out "$@"
}

run() {
    gridrun -hosts "$(contact north)" -n 1 "$@"
}

# refused PATTERN: both the user and the site's log are told.
refused() {
    test_expect_code 125 run true 2>err &&
        test_grep "^gridrun: site north: .*$1" err &&
        logged north "refused .*$1"
}

# with_clock OFFSET COMMAND...: as on a machine whose clock is off by so much.
with_clock() {
    ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 FAKETIME_DONT_FAKE_MONOTONIC=1 \
        faketime -f "$@"
}

# run_with_clock OFFSET: make a proxy and run a job there.
run_with_clock() {
    with_clock "$1" gridproxy init -q -cert user/usercert.pem -key user/userkey.pem -out skewed &&
        X509_USER_PROXY=skewed with_clock "$1" gridrun -hosts "$(contact north)" -n 1 true
}

# delegate JOB SERIAL: sign the job's key, as gridrun does, and hand the chain in.
delegate() {
    api 200 GET "/v1/jobs/$1" && jq -r .delegation answer >public.pem &&
        openssl x509 -new -force_pubkey public.pem -subj "$USER_SUBJECT/CN=$2" -set_serial "$2" \
            -CA user/usercert.pem -CAkey user/userkey.pem -days 1 -out signed.pem \
            -extfile <(echo 'proxyCertInfo=critical,language:1.3.6.1.4.1.3536.1.1.1.9') &&
        api 200 PUT "/v1/jobs/$1/proxy" "$(cat signed.pem user/usercert.pem | jq -Rs '{chain: .}')"
}

test_expect_success 'a full proxy runs a job, and the log says who it was' '
    make_identity && start_site north && API_ADDRESS=$(site_address north) &&
    run sh -c "cp \$X509_USER_PROXY $WORK/delegated" &&
    logged north "authenticated 127.0.0.1: account $(id -un), full proxy, subject \"$USER_SUBJECT\""
'

test_expect_success 'a limited, independent or restricted proxy, or that of a job, reads /v1/site only' '
    echo policy >policy &&
    new_proxy limited -limited && new_proxy independent -independent &&
    new_proxy restricted -policy policy -pl 1.2.3.4 &&
    gridproxy init -q -cert delegated -key delegated -out below &&
    api_start "sleep 99" && test_when_finished api_cancel &&
    for proxy in limited independent restricted delegated below; do
        (
            X509_USER_PROXY=$proxy &&
            api 200 GET /v1/site && test_json answer ".subject == \"$USER_SUBJECT\"" &&
            api 403 GET /v1/jobs && api 403 POST /v1/jobs "$(shell_job true)" &&
            api 403 GET /v1/site/../jobs && api 403 GET /v1/jobs/$job/stdout &&
            api 403 DELETE /v1/jobs/$job
        ) || return
    done &&
    X509_USER_PROXY=limited refused "limited.*gridproxy init" &&
    job_is running
'

test_expect_success 'an edit of the grid-mapfile applies to the next connection' '
    gridadmin unmap --config north/agent.conf "$USER_SUBJECT" &&
    refused "has no account there" &&
    gridadmin map --config north/agent.conf "$USER_SUBJECT" "$(id -un)" &&
    run true
'

# curl keeps one connection for its requests. The first lasts until its job ends.
test_expect_success 'a connection that is open submits no more once its subject is unmapped' '
    test_when_finished "gridadmin map --config north/agent.conf \"$USER_SUBJECT\" $(id -un)" &&
    api_submit "echo; until test -e $WORK/unmapped; do sleep 0.05; done; sleep 1" &&
    background api_curl /v1/jobs -N "https://$API_ADDRESS/v1/jobs/$job/stdout" --next --noproxy "*" \
        --cert "$X509_USER_PROXY" --capath "$X509_CERT_DIR" -d "$(shell_job true)" >out &&
    wait_until has_lines 1 out &&
    gridadmin unmap --config north/agent.conf "$USER_SUBJECT" && touch unmapped &&
    test_exits $! 0 && test_grep "has changed your account" out
'

test_expect_success 'a new CRL applies to the next connection' '
    make_user second ca "/O=Test/CN=Second User" &&
    gridadmin map --config north/agent.conf "/O=Test/CN=Second User" "$(id -un)" &&
    X509_USER_PROXY=second/proxy.pem run true &&
    gridadmin revoke --ca ca second/usercert.pem && cp ca/certificates/*.r0 north/certificates/ &&
    X509_USER_PROXY=second/proxy.pem refused "revoked" &&
    run true
'

test_expect_success 'an unknown CA, and a client with no certificate, are in the log' '
    gridadmin ca other --subject "/O=Test/CN=Other CA" && make_user alien other "$USER_SUBJECT" &&
    X509_USER_PROXY=alien/proxy.pem refused "Other CA" &&
    curl -sS --noproxy "*" --capath "$X509_CERT_DIR" "https://$API_ADDRESS/v1/site" >answer &&
    test_json answer ".error | test(\"no certificate\")" && logged north "refused .*no certificate"
'

test_expect_success FAKETIME 'clocks may differ by two minutes, either way' '
    run_with_clock +120 && run_with_clock -120
'

test_expect_success FAKETIME 'greater skew is refused, with its size' '
    test_expect_code 125 run_with_clock +1800 2>err &&
    test_grep "clock skew.*clock is 30 minutes behind this machine" err &&
    logged north "refused .*not valid for another 25 minutes"
'

test_expect_success 'a proxy that will not last the requested time is reported' '
    new_proxy hour -valid 1:00 &&
    X509_USER_PROXY=hour gridrun -hosts "$(contact north)" --walltime 3h -n 1 true 2>err &&
    test_grep "proxy expires in (60 minutes|1 hour).* 3 hours.*gridproxy renew [a-z0-9]{10}$" err &&
    X509_USER_PROXY=hour gridrun -hosts "$(contact north)" --timeout 20m -n 1 true 2>err &&
    test_must_be_empty err
'

test_expect_success 'a running job outlives its proxy' '
    new_proxy brief -valid 8s &&
    X509_USER_PROXY=brief run sh -c "
        while openssl x509 -checkend 0 -in \$X509_USER_PROXY >/dev/null; do sleep 0.2; done
        sleep 1; echo survived" >out &&
    test_lines out survived &&
    X509_USER_PROXY=brief api 403 GET /v1/site && logged north "refused .*expired"
'

test_expect_success 'a new proxy replaces the copy that a running job has' '
    background run sh -c "cp \$X509_USER_PROXY $WORK/first; echo \$GRIDRUN_JOB.0
        while cmp -s \$X509_USER_PROXY $WORK/first; do sleep 0.05; done
        gridproxy info -subject" >renewed && launcher=$! &&
    wait_until has_lines 1 renewed && job=$(cat renewed) &&
    api 400 PUT /v1/jobs/$job/proxy "$(jq -Rs "{chain: .}" <user/usercert.pem)" &&
    delegate $job 4242 && test_exits $launcher 0 &&
    test_grep -x "$USER_SUBJECT/CN=4242" renewed
'

test_expect_success GLOBUS 'a proxy from grid-proxy-init runs a job' '
    grid-proxy-init -q -cert user/usercert.pem -key user/userkey.pem -out globus &&
    X509_USER_PROXY=globus run gridproxy info -identity >out &&
    test_lines out "$USER_SUBJECT"
'

test_expect_success 'a job gets a P-256 key, unless the site chooses RSA' '
    openssl x509 -in delegated -noout -text >text && test_grep "P-256" text &&
    site_set north site delegation_key rsa && reload_site north &&
    run sh -c "cp \$X509_USER_PROXY $WORK/delegated" &&
    openssl x509 -in delegated -noout -text >text && test_grep "Public-Key: \(2048 bit\)" text
'

test_expect_success GLOBUS 'Globus tools can use that one inside a job' '
    run sh -c "export X509_CERT_DIR=$X509_CERT_DIR && grid-proxy-info -type &&
        grid-proxy-init -q -limited -cert \$X509_USER_PROXY -key \$X509_USER_PROXY -out $WORK/next" >out &&
    test_grep "limited proxy" out && X509_USER_PROXY=next api 200 GET /v1/site
'

test_expect_success 'the agent warns of a host certificate and a CRL that are near their end' '
    make_site_for "$(id -un)" old 127.0.0.1 --personal --days 3 &&
    site_set old site listen 127.0.0.1:0 &&
    openssl ca -gencrl -crl_lastupdate "$(date -ud "-30 days" +%Y%m%d%H%M%SZ)" -crlhours 5 \
        -cert ca/certificates/*.0 -keyfile ca/cakey.pem -out old/certificates/*.r0 \
        -config <(printf "[ca]\ndefault_ca=c\n[c]\ndatabase=/dev/null\ndefault_md=sha256\n") &&
    start_site old &&
    logged old "warning: .*hostcert.pem: the host certificate expires in 3 days" &&
    logged old "warning: .*\.r0: .*expires in 5 hours" &&
    no_process_left
'

test_done
