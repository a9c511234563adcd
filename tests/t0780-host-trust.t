#!/bin/bash
test_description='which CAs vouch for sites and for the servers of URLs'
. "$(dirname "$0")/lib/harness.sh"

# The CA "public" stands for those that the system trusts.
export SSL_CERT_DIR=$WORK/system SSL_CERT_FILE=$WORK/system.pem

# serve NAME CA: an https server for the folder "www", whose URL goes into NAME.url.
serve() {
    gridadmin site "$1" --ca "$2" --name "$1" --host 127.0.0.1 --personal &&
        start_daemon "$WORK/$1" env -C www "$server" https "$WORK/$1"/host{cert,key}.pem \
            "$X509_CERT_DIR" &&
        await_log "$WORK/$1" 'listening on' && sed -n 's/listening on //p' "$1.log" >"$1.url"
}

# transfer RSL: a job at north that writes "result".
transfer() {
    rm -f site/got &&
        gridrun "+$(subjob "$(contact north)" 1 /bin/touch "(directory=$WORK/site) (arguments=result) $1")"
}

fetches() {
    transfer "(file_stage_in=(\"$1\" got))" && cmp www/data site/got
}

# cannot_fetch URL PATTERN
cannot_fetch() {
    test_expect_code 125 transfer "(file_stage_in=(\"$1\" got))" 2>err &&
        test_grep "cannot fetch .*$2" err && test ! -e site/got
}

# revoke CA SERVER: and give the CRL to north.
revoke() {
    gridadmin revoke --ca "$1" "$2/hostcert.pem" && cp "$1"/certificates/*.r0 north/certificates/
}

test_expect_success 'one site has a certificate from a CA that only the system trusts' '
    make_identity && gridadmin ca public --subject "/O=Public/CN=Public CA" &&
    mkdir system site www && cp public/certificates/*.0 system/ && cat system/*.0 >system.pem &&
    gridadmin site web --ca public --name web --host 127.0.0.1 --personal &&
    make_site south && cp web/host{cert,key}.pem south/ && start_site south &&
    make_site north && site_set north environment SSL_CERT_DIR "$SSL_CERT_DIR" &&
    site_set north environment SSL_CERT_FILE "$SSL_CERT_FILE" && start_site north
'

test_expect_success 'it is refused, and the user and its administrator are told how to ask for it' '
    test_expect_code 125 gridrun -hosts "$(contact south)" -n 1 touch "$WORK/ran" 2>err &&
    test ! -e ran && test_grep "Public CA.*touch $X509_CERT_DIR/use-system-cas$" err &&
    test_expect_code 1 gridcheck -hosts "$(contact south)" >out &&
    test_grep "^What to do: .*touch $X509_CERT_DIR/use-system-cas$" out &&
    gridagent --config south/agent.conf --check 2>err && test_grep "warning: .*use-system-cas" err
'

test_expect_success 'asking once serves every command, and a detached job' '
    touch "$X509_CERT_DIR/use-system-cas" &&
    id=$(gridrun --detach -hosts "$(contact south)" -n 1 sh -c \
        "until test -e $WORK/proceed; do sleep 0.05; done; echo finished") &&
    gridproxy renew "$id" && touch proceed && gridattach "$id" >out && test_lines out finished &&
    gridcheck -hosts "$(contact south)" --tester none
'

test_expect_success 'a CRL in the folder still counts' '
    gridadmin revoke --ca public web/hostcert.pem && cp public/certificates/*.r0 "$X509_CERT_DIR" &&
    test_expect_code 125 gridrun -hosts "$(contact south)" -n 1 true 2>err && test_grep "was revoked" err
'

test_expect_success 'URLs are served under the CAs of the folder and of the system, unasked' '
    server=$(compile_cached cc "$SOURCE_DIR/tests/programs/file-server.c" -lssl -lcrypto) &&
    echo data >www/data && serve grid ca && serve open public && serve spare public &&
    fetches "$(cat grid.url)/data" && fetches "$(cat open.url)/data"
'

test_expect_success 'a signing policy limits what the folder vouches for' '
    gridadmin ca narrow --subject "/O=Narrow/CN=Narrow CA" && serve beyond narrow &&
    cp narrow/certificates/*.{0,signing_policy} north/certificates/ && fetches "$(cat beyond.url)/data" &&
    sed -i "/cond_subjects/s,/O=Narrow/,/O=Other/," north/certificates/*.signing_policy &&
    cannot_fetch "$(cat beyond.url)/data" "signing policy .* does not cover" &&
    cp narrow/certificates/*.0 system/ && fetches "$(cat beyond.url)/data"
'

test_expect_success 'a revoked server gives nothing and gets nothing, though the system trusts its CA' '
    cp ca/certificates/*.0 system/ && revoke ca grid && revoke public open &&
    for name in grid open; do
        cannot_fetch "$(cat $name.url)/data" "was revoked" &&
            test_expect_code 125 transfer "(file_stage_out=(result \"$(cat $name.url)/stored\"))" 2>err &&
            test_grep "cannot store .*was revoked" err && test ! -e www/stored || return
    done
'

test_expect_success 'nor after a redirection from a sound server' '
    fetches "$(cat spare.url)/x?to=$(cat beyond.url)/data" &&
    cannot_fetch "$(cat spare.url)/x?to=$(cat open.url)/data" "was revoked"
'

test_expect_success 'a damaged CRL is for the administrator of the site to mend' '
    echo damaged >"north/certificates/$(basename public/certificates/*.r0)" &&
    cannot_fetch "$(cat spare.url)/data" "administrator must mend .*r0"
'

test_done
