#!/bin/bash
test_description='gridproxy, alone and beside the Globus tools'
. "$(dirname "$0")/lib/harness.sh"

command -v grid-proxy-init >/dev/null && test_set_prereq GLOBUS
export X509_USER_CERT=$WORK/user/usercert.pem X509_USER_KEY=$WORK/user/userkey.pem

# refuses PATTERN ARGUMENT...
refuses() {
    test_must_fail gridproxy "${@:2}" 2>err && test_grep -e "$1" err
}

# Both programs describe the current proxy alike.
same_as_globus() {
    set -- -subject -issuer -identity -type -strength -path "$@"
    gridproxy info "$@" >ours && grid-proxy-info "$@" >theirs && test_cmp theirs ours
}

test_expect_success 'a proxy is private, verifies, and lasts 12 hours' '
    make_identity && gridproxy init -verify &&
    test "$(stat -c %a proxy.pem)" = 600 &&
    test "$(gridproxy info -identity)" = "$USER_SUBJECT" &&
    openssl verify -allow_proxy_certs -CApath ca/certificates -untrusted proxy.pem proxy.pem &&
    gridproxy info -e -valid 11:58 -bits 2048 &&
    test_expect_code 1 gridproxy info -e -h 13 &&
    test_expect_code 1 gridproxy info -e -b 4096 &&
    test_expect_code 1 gridproxy info -e -f absent
'

test_expect_success 'a lifetime beyond the certificate is cut, with a warning' '
    gridproxy init -q --valid=900d 2>err && test_grep "lasts only" err &&
    test_expect_code 1 gridproxy info -e -v 366d
'

test_expect_success 'what will not be made is refused by name' '
    refuses "-old asks" init -old && refuses "-draft asks" init -draft &&
    refuses "-bits 1024 is too weak" init -bits 1024 &&
    refuses "not a time" init -valid 12 &&
    refuses "exclude each other" init -limited -independent &&
    refuses "no language for a restricted" init -pl 1.3.6.1.5.5.7.21.1 &&
    refuses "no option -frob" init -frob
'

test_expect_success 'a long-lived key is never overwritten or destroyed' '
    cp user/userkey.pem saved &&
    refuses "would overwrite" init -out user/userkey.pem &&
    refuses "not a proxy" destroy user/userkey.pem &&
    test_cmp saved user/userkey.pem
'

test_expect_success 'files that others can read, and FIFOs, are refused' '
    install -m 644 user/userkey.pem open.key && refuses "chmod 600" init -key open.key &&
    install -m 640 proxy.pem open.pem && refuses "chmod 600" info -f open.pem &&
    mkfifo fifo && refuses "not a plain file" info -f fifo
'

test_expect_success 'PEM files saved on Windows work' '
    sed "1s/^/\xef\xbb\xbf/; s/$/\r/" user/usercert.pem user/userkey.pem >both.pem &&
    chmod 600 both.pem && gridproxy init -cert both.pem -key both.pem -verify
'

test_expect_success 'encrypted keys and PKCS#12 work, in old and new forms' '
    openssl rsa -in user/userkey.pem -traditional -des3 -passout pass:secret -out old.key &&
    openssl pkey -in user/userkey.pem -aes256 -passout pass:secret -out new.key &&
    openssl pkcs12 -export -in both.pem -passout pass:secret -out new.p12 &&
    openssl pkcs12 -export -in both.pem -passout pass:secret -out old.p12 -legacy &&
    (for option in -key={old,new}.key -cert={old,new}.p12; do
        echo wrong | refuses "passphrase is wrong" init -pwstdin $option &&
            echo secret | gridproxy init -pwstdin -verify $option || exit 1
    done) &&
    test_must_fail setsid -w gridproxy init -key new.key 2>err && test_grep pwstdin err
'

test_expect_success GLOBUS 'each side reads every kind of proxy that the other makes' '
    echo rules >policy &&
    (for kind in -rfc -limited -independent "-policy policy -pl 2.999.1"; do
        gridproxy init -q $kind && same_as_globus &&
            grid-proxy-init -q -verify $kind && same_as_globus -rfc2253 || exit 1
    done)
'

test_expect_success GLOBUS 'each side extends and verifies the chain of the other' '
    gridproxy init -q -out first &&
    grid-proxy-init -q -verify -cert first -key first -out second &&
    gridproxy init -q -verify -cert second -key second && same_as_globus
'

test_expect_success GLOBUS 'legacy and draft proxies are recognised' '
    grid-proxy-init -q -old -out old && refuses "legacy Globus format" init -cert old -key old &&
    grid-proxy-init -q -draft -out draft && refuses "GSI-3" init -cert draft -key draft
'

test_expect_success 'destroy overwrites the proxy and removes it' '
    ln proxy.pem witness && gridproxy destroy -dryrun && test -s proxy.pem &&
    gridproxy destroy && test ! -e proxy.pem && test -z "$(tr -d "\0" <witness)" &&
    refuses "no proxy at" info
'

test_expect_success '-verify warns if the CA expires before the proxy' '
    gridadmin ca brief --subject "/O=Brief/CN=Brief CA" && make_user holder brief /O=Brief/CN=User &&
    verify=(gridproxy init -verify -hours 48 -cert holder/usercert.pem -key holder/userkey.pem
        -certdir brief/certificates -out holder/proxy.pem) &&
    "${verify[@]}" 2>err && test_must_be_empty err && root=$(echo brief/certificates/*.0) &&
    openssl x509 -in "$root" -key brief/cakey.pem -days 1 -out shortened && mv shortened "$root" &&
    "${verify[@]}" 2>err && test_grep "warning: .*because its CA expires" err
'

test_done
