# shellcheck shell=bash
# Credentials, and personal agents on loopback ports; none of it needs root. Part of common.sh.
#
#   make_identity && start_site north && start_site south
#   gridrun -hosts "$(contact north),$(contact south)" -n 2 ./hello
#
# A site's files are in $WORK/NAME: agent.conf, agent.log, agent.pid, spool/ and work/.

USER_SUBJECT='/O=Test/CN=Test User'

# make_user FOLDER CA-FOLDER SUBJECT: a user's credential, and a proxy of it in FOLDER/proxy.pem.
make_user() {
    gridadmin user "$1" --ca "$2" --subject "$3" --no-passphrase >&2 &&
        gridproxy init -q -cert "$1/usercert.pem" -key "$1/userkey.pem" \
            -certdir "$2/certificates" -out "$1/proxy.pem"
}

# A CA in $WORK/ca and a user in $WORK/user, whose proxy becomes the default one.
make_identity() {
    gridadmin ca "$WORK/ca" --subject '/O=Test/CN=Test CA' >&2 &&
        make_user "$WORK/user" "$WORK/ca" "$USER_SUBJECT" &&
        cp -p "$WORK/user/proxy.pem" "$X509_USER_PROXY"
}

# site_set NAME SECTION KEY VALUE: add or replace a setting in the site's agent.conf.
site_set() {
    local config=$WORK/$1/agent.conf text
    text=$(SETTING="$3 = $4" awk -v section="[$2]" -v key="$3" '
        /^\[/ { inside = $1 == section }
        !(inside && $1 == key)
        inside && !found { print ENVIRON["SETTING"]; found = 1 }
        END { if (!found) print section "\n" ENVIRON["SETTING"] }' "$config") &&
        echo "$text" >"$config"
}

# make_site_for ACCOUNT NAME HOST [GRIDADMIN-OPTION...]: a site that maps the user to ACCOUNT.
make_site_for() {
    gridadmin site "$WORK/$2" --ca "$WORK/ca" --name "$2" --host "$3" "${@:4}" >&2 &&
        site_set "$2" site spool "$WORK/$2/spool" &&
        gridadmin map --config "$WORK/$2/agent.conf" "$USER_SUBJECT" "$1" >&2
}

# Print a port that is this script's until it ends. One that the kernel chose could go to any
# program while its site is stopped, so these lie below the kernel's range.
claim_port() {
    local port try
    for ((try = 0; try < 100; try++)); do
        port=$((20000 + SRANDOM % 10000))
        ln -sT "$WORK" "/tmp/gridrun-port.$port" 2>/dev/null &&
            [ -z "$(ss -Htan sport = ":$port")" ] && echo "$port" && return
    done
    echo 'found no free port; remove /tmp/gridrun-port.*' >&2
    return 1
}

release_ports() {
    find /tmp -maxdepth 1 -name 'gridrun-port.*' -lname "$WORK" -delete
}

# make_site NAME [CERTIFIED-HOST]: a personal site, to adjust before start_site.
make_site() {
    make_site_for "$(id -un)" "$1" "${2:-127.0.0.1}" --personal --backend fork &&
        site_set "$1" site listen "127.0.0.1:$(claim_port)" &&
        site_set "$1" site workdir "$WORK/$1/work"
}

# start_site NAME: make the site if need be, and start its agent. A restart keeps the port.
start_site() {
    { [ -e "$WORK/$1/agent.conf" ] || make_site "$1"; } &&
        start_daemon "$WORK/$1/agent" gridagent --config "$WORK/$1/agent.conf" &&
        await_log "$WORK/$1/agent" 'listening on'
}

# stop_site NAME [SIGNAL]: for a site in the lab too.
stop_site() {
    stop_daemon "$WORK/$1/agent" "${@:2}"
}

# site_address NAME: print ADDRESS:PORT.
site_address() {
    sed -n '/listening on/ { s/.*listening on \([0-9.]*:[0-9]*\).*/\1/p; q }' "$WORK/$1/agent.log"
}

# contact NAME: print the site's contact, in a form that no option takes for "host:count".
contact() {
    echo "gridrun://$(site_address "$1")/jobmanager"
}

# subjob CONTACT COUNT EXECUTABLE [RSL]: print one part of a "+" request.
subjob() {
    echo "(& (resourceManagerContact=\"$1\") (count=$2) (executable=$3) ${4:-})"
}

# machine_file COUNT NAME...: print a machine file with COUNT ranks at each of these sites.
machine_file() {
    local site
    for site in "${@:2}"; do
        echo "\"$(contact "$site")\" $1"
    done
}
