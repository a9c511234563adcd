#!/bin/bash
test_description='gridadmin: a CA, its users and its sites'
. "$(dirname "$0")/lib/harness.sh"

# refuses PATTERN ARGUMENT...
refuses() {
    test_must_fail gridadmin "${@:2}" 2>err && test_grep -e "$1" err
}

# verify_user FOLDER [OPTION...]
verify_user() {
    gridproxy init -verify -cert "$1/usercert.pem" -key "$1/userkey.pem" "${@:2}"
}

test_expect_success 'a site has relative paths and a certificate for each of its names' '
    make_identity &&
    gridadmin site north --ca ca --name north --host n.example,192.0.2.1 --port 2200 --personal &&
    openssl verify -CApath north/certificates -purpose sslserver -verify_hostname n.example \
        -verify_ip 192.0.2.1 north/hostcert.pem &&
    test "$(stat -c %a north/hostkey.pem)" = 600 && test_must_be_empty north/grid-mapfile &&
    test_grep "^spool = spool$" north/agent.conf && test_grep "^listen = 2200$" north/agent.conf
'

test_expect_success 'keys are not overwritten, and bad names leave nothing behind' '
    refuses "exists already" ca ca --subject /CN=Again &&
    refuses "exists already" user user --ca ca --subject /O=Test/CN=Again --no-passphrase &&
    refuses "exists already" site north --ca ca --name north --host n.example &&
    refuses "not a subject" ca bad --subject CN=A,O=B &&
    refuses "outside the CA" user bad --ca ca --subject /O=Far/CN=A --no-passphrase &&
    refuses "not a host" site bad --ca ca --name bad --host n.example:2119 &&
    refuses "--name cannot be" site bad --ca ca --name "a ;b" --host n.example &&
    test ! -e bad
'

test_expect_success 'the key of a user is encrypted by default' '
    echo secret | gridadmin user locked --ca ca --subject /O=Test/CN=Locked --pwstdin &&
    test_grep ENCRYPTED locked/userkey.pem && echo secret | verify_user locked -pwstdin
'

test_expect_success 'requests are signed, and the operator names the hosts' '
    mkdir own && openssl req -new -newkey ed25519 -nodes -subj /O=Test/CN=Own \
        -keyout own/userkey.pem -out request &&
    gridadmin sign --ca ca request >own/usercert.pem && verify_user own &&
    openssl req -new -key north/hostkey.pem -subj /O=Test/CN=h \
        -addext subjectAltName=DNS:h.example -out request &&
    refuses "--host" sign --ca ca request &&
    gridadmin sign --ca ca --host h.example request >host.pem &&
    openssl verify -CApath ca/certificates -purpose sslserver -verify_hostname h.example host.pem
'

test_expect_success 'a revocation lasts through later CRLs and spares other users' '
    refuses "proxy cannot be revoked" revoke --ca ca proxy.pem &&
    gridadmin revoke --ca ca own/usercert.pem && gridadmin revoke --ca ca host.pem &&
    gridadmin crl --ca ca && verify_user user &&
    test_must_fail verify_user own 2>err && test_grep "was revoked" err &&
    gridadmin site south --ca ca --name south --host s.example &&
    test_must_fail openssl verify -crl_check -CApath south/certificates host.pem 2>err &&
    test_grep revoked err
'

test_expect_success 'map and unmap change one subject and keep the rest' '
    echo "# staff" >north/grid-mapfile && chmod 640 north/grid-mapfile &&
    gridadmin map --config north/agent.conf "/CN=A B" daemon &&
    gridadmin map --config north/agent.conf /CN=C daemon &&
    gridadmin map --config north/agent.conf "/CN=A B" nobody &&
    gridadmin unmap --config north/agent.conf /cn=c &&
    refuses "is not in" unmap --config north/agent.conf /CN=C &&
    refuses "not the name of an account" map --config north/agent.conf /CN=C "a b" &&
    printf "%s\n" "# staff" "\"/CN=A B\" nobody" >expected &&
    test_cmp expected north/grid-mapfile && test "$(stat -c %a north/grid-mapfile)" = 640
'

test_expect_success 'map edits the file that the agent reads, if its name has quotes and a comment' '
    mkdir quoted && printf "%s\n" "[site]" "gridmap = \"our users\" # staff" >quoted/agent.conf &&
    gridadmin map --config quoted/agent.conf /CN=C daemon &&
    test_grep "/CN=C" "quoted/our users"
'

test_expect_success 'concurrent edits are all kept' '
    seq 12 | xargs -P 12 -I{} gridadmin map --config south/agent.conf /CN={} daemon &&
    test "$(wc -l <south/grid-mapfile)" = 12
'

test_done
