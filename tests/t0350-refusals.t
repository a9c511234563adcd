#!/bin/bash
test_description='a credential that should not pass is refused, with the reason'
. "$(dirname "$0")/lib/harness.sh"

# refused SITE PATTERN: gridrun gives this reason, and the program does not run.
refused() {
    machine_file 1 "$1" >sites &&
        test_expect_code 125 gridrun -f sites --report report.json -n 1 touch "$WORK/ran" 2>err &&
        test_grep -i "^gridrun: .*$2" err &&
        test_json report.json '.reason == "credential"' &&
        test ! -e ran && no_process_left
}

# agent_refuses PROXY PATTERN: the agent does its own checking, whatever the client.
agent_refuses() {
    curl -sS --noproxy '*' --cert "$1" --capath "$X509_CERT_DIR" -o answer.json -w '%{http_code}\n' \
        "https://$(site_address north)/v1/site" >status &&
        test_lines status 403 && test_json answer.json ".error | test(\"$2\"; \"i\")"
}

# sign_proxy DAYS FILE: a proxy of the user's that ends so many days from now.
sign_proxy() {
    openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout key.pem \
        -subj "$USER_SUBJECT/CN=7" -out request.pem &&
        openssl x509 -req -in request.pem -CA user/usercert.pem -CAkey user/userkey.pem \
            -set_serial 7 -days "$1" -out "$2" \
            -extfile <(echo 'proxyCertInfo=critical,language:id-ppl-inheritAll') &&
        cat key.pem user/usercert.pem >>"$2" && chmod 600 "$2"
}

test_expect_success 'a proxy that is in date passes' '
    make_identity && start_site north && machine_file 1 north >sites &&
    sign_proxy 1 fresh.pem &&
    X509_USER_PROXY=fresh.pem gridrun -f sites -n 1 true
'

test_expect_success 'an expired proxy' '
    sign_proxy -1 expired.pem &&
    X509_USER_PROXY=expired.pem refused north "expired" &&
    agent_refuses expired.pem expired
'

test_expect_success 'no proxy' '
    X509_USER_PROXY=absent.pem refused north "absent.pem.*gridproxy init"
'

test_expect_success 'a user of an unknown CA, though the subject is mapped' '
    gridadmin ca other-ca --subject "/O=Test/CN=Other CA" &&
    make_user stranger other-ca "$USER_SUBJECT" &&
    X509_USER_PROXY=stranger/proxy.pem refused north "Other CA" &&
    agent_refuses stranger/proxy.pem "Other CA"
'

test_expect_success 'a user of a CA that only has the name of the trusted one' '
    gridadmin ca namesake-ca --subject "/O=Test/CN=Test CA" &&
    make_user namesake namesake-ca "$USER_SUBJECT" &&
    X509_USER_PROXY=namesake/proxy.pem refused north "(signature|Test CA)"
'

test_expect_success 'a site of an unknown CA' '
    X509_CERT_DIR=other-ca/certificates refused north "Test CA"
'

test_expect_success 'an unmapped subject' '
    make_user unmapped ca "/O=Test/CN=Unmapped User" &&
    X509_USER_PROXY=unmapped/proxy.pem refused north "/O=Test/CN=Unmapped User.*(account|map)" &&
    agent_refuses unmapped/proxy.pem "Unmapped User"
'

test_expect_success 'a host certificate for another name' '
    make_site misnamed other.example.org && start_site misnamed &&
    refused misnamed "other\.example\.org"
'

test_done
