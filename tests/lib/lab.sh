# shellcheck shell=bash
# Sites with accounts, sshd and agents, in the network of tests/lab/lab. Needs root. Part of
# common.sh.
#
#   lab_start 2 2 20 nat && lab_start_site s0 mapped ssh && lab_start_site s1 self fork
#   build_program hello && submit gridrun -hosts s0:2,s1:2 -n 4 ./hello
#
# The accounts exist only inside the hosts. (Adding an account to the machine replaces /etc/passwd,
# which takes them from a running lab.) Each host sees only the files that it should:
#
#   $LAB_PUBLIC       every host; holds the installed gridrun, and is the place for programs
#                     that are to be found at the sites
#   $WORK/submit      the host "user" alone; the current folder after lab_start
#   $WORK/SITE        the site's head alone: its agent's files and spool
#   /home             one for each site, and one for "user"; from outside, $WORK/homes/SITE
#   /tmp              one for each head and node; from outside, $WORK/tmps/HOST

LAB_ACCOUNT=tester
LAB_UID=52119
LAB_SERVICE_UID=52120

# lab VERB [ARG...]: tests/lab/lab, on this script's lab.
lab() {
    LAB_DIR=$WORK/labs "$SOURCE_DIR/tests/lab/lab" "$1" "$LAB_NAME" "${@:2}"
}

# exec_on HOST ACCOUNT COMMAND...: become the command, with the environment of a fresh login.
# For "&", where $! is then the command's own id. On "user" it starts in the current folder.
exec_on() {
    local host=$1 account=$2 login=(HOME="/home/$2")
    shift 2
    if [ "$host" = user ]; then
        login+=(X509_USER_PROXY="$X509_USER_PROXY" X509_CERT_DIR="$X509_CERT_DIR")
    else
        cd / || exit
    fi
    LAB_DIR=$WORK/labs exec "$SOURCE_DIR/tests/lab/lab" exec "$LAB_NAME" "$host" \
        setpriv --reuid="$account" --regid="$account" --init-groups \
        env -i --default-signal PATH="$LAB_PATH" LOGNAME="$account" "${login[@]}" "$@"
}

# on HOST COMMAND...: as root.
on() {
    (exec_on "$1" root "${@:2}")
}

# as_user HOST COMMAND...: as the test account.
as_user() {
    (exec_on "$1" "$LAB_ACCOUNT" "${@:2}")
}

# submit COMMAND...: as the test account, on the submit host.
submit() {
    as_user user "$@"
}

# lab_hosts [SITE]: print the names of the heads and nodes.
lab_hosts() {
    lab hosts | awk -v site="${1:-s[0-9]+}" '$1 ~ "^" site "(n|$)" { print $1 }'
}

# lab_nodes SITE
lab_nodes() {
    lab_hosts "$1" | grep n
}

# lab_hide HOST FOLDER: the host sees an empty folder of its own there. Undo with "umount".
lab_hide() {
    on "$1" mount -t tmpfs -o "mode=755,uid=$LAB_UID" tmpfs "$2"
}

# lab_cache HOST FOLDER [SECONDS]: the host sees the folder as an NFS client would. It remembers
# names and attributes for SECONDS (3), and for 30 or more that a name was absent. Its locks and
# sockets mean nothing to other hosts. Processes that are in the folder already keep the true view.
lab_cache() {
    local seconds=${3:-3}
    start_daemon "$WORK/sshd/$1-cache" exec_on "$1" root bindfs -f \
        -o "negative_timeout=$((seconds > 30 ? seconds : 30))" \
        -o "entry_timeout=$seconds,attr_timeout=$seconds" "$2" "$2" &&
        wait_until on "$1" findmnt -t fuse -M "$2" >/dev/null
}

lab_make_accounts() {
    local etc=$WORK/etc
    mkdir "$etc" || return
    others() {
        awk -F : -v names="^($LAB_ACCOUNT|gridrun)$" -v ids="^($LAB_UID|$LAB_SERVICE_UID)$" \
            '$1 !~ names && $3 !~ ids' "$1"
    }
    {
        others /etc/passwd
        echo "$LAB_ACCOUNT:x:$LAB_UID:$LAB_UID::/home/$LAB_ACCOUNT:/bin/bash"
        echo "gridrun:x:$LAB_SERVICE_UID:$LAB_SERVICE_UID::/nonexistent:/usr/sbin/nologin"
    } >"$etc/passwd"
    {
        others /etc/group
        echo "$LAB_ACCOUNT:x:$LAB_UID:"
        echo "gridrun:x:$LAB_SERVICE_UID:"
    } >"$etc/group"
    sed 's/:.*/:*:::::::/' "$etc/passwd" >"$etc/shadow"
}

# lab_make_home SITE: with a key that opens this site's hosts. That of "user" opens every host.
lab_make_home() {
    local home=$WORK/homes/$1/$LAB_ACCOUNT
    mkdir -p "$home/.ssh" &&
        ssh-keygen -q -t ed25519 -N '' -f "$home/.ssh/id_ed25519" &&
        echo "* $(cat "$WORK/homes/host_key.pub")" >"$home/.ssh/known_hosts" &&
        cat "$WORK"/homes/{user,"$1"}/"$LAB_ACCOUNT/.ssh/id_ed25519.pub" >"$WORK/etc/$1.keys" &&
        chown -R "$LAB_UID:$LAB_UID" "$home"
}

# lab_furnish HOST: give it the accounts and its own view of the files.
lab_furnish() {
    on "$1" sh -ec '
        host=$1 site=${1%n*} work=$2 public=$3 tmp=$2/tmps/$1
        for file in passwd group shadow; do mount --bind "$work/etc/$file" "/etc/$file"; done
        mount --bind "$work/homes/$site" /home
        [ "$host" != user ] || exit 0

        mkdir /run/sshd
        cp "$work/homes/host_key" /run/host_key
        cp "$work/etc/$site.keys" /run/authorized_keys
        mkdir -p "$tmp" "$work/$site"
        chmod 1777 "$tmp"
        show() { mkdir -p "$tmp/${1#/tmp/}" && mount --bind "$1" "$tmp/${1#/tmp/}"; }
        show "$public"
        [ "$host" != "$site" ] || show "$work/$site"
        mount --rbind "$tmp" /tmp' sh "$1" "$WORK" "$LAB_PUBLIC"
}

# lab_start_sshd HOST: its log is $WORK/sshd/HOST.log.
lab_start_sshd() {
    start_daemon "$WORK/sshd/$1" exec_on "$1" root /usr/sbin/sshd -D -e -f /dev/null \
        -h /run/host_key -o AuthorizedKeysFile=/run/authorized_keys -o PidFile=none \
        -o PasswordAuthentication=no -o KbdInteractiveAuthentication=no -o MaxStartups=100 \
        -o "Subsystem=sftp internal-sftp" -o "SetEnv=PATH=$LAB_PATH"
}

# Print how many ssh logins the hosts have accepted.
lab_count_logins() {
    awk '/^Accepted publickey/ { count++ } END { print count + 0 }' "$WORK"/sshd/*.log
}

# lab_start SITES NODES-PER-SITE RTT-MS open|nat: once in a script. The lab goes when it ends.
lab_start() {
    local host
    LAB_NAME=${WORK##*.}
    LAB_PUBLIC=$WORK/public
    LAB_PATH=$LAB_PUBLIC/gridrun/bin:$LAB_PUBLIC/gridrun/sbin:/usr/bin:/bin:/usr/sbin:/sbin
    at_exit 'lab down'
    mkdir "$LAB_PUBLIC" "$WORK"/{homes,sshd,submit} &&
        install_into "$LAB_PUBLIC" &&
        lab up "$@" &&
        ip netns pids "lab-$LAB_NAME-wan" >>"$WORK/.daemons" &&
        lab_make_accounts &&
        ssh-keygen -q -t ed25519 -N '' -f "$WORK/homes/host_key" || return
    for host in user $(lab_hosts); do
        { [[ $host == *n* ]] || lab_make_home "$host"; } &&
            lab_furnish "$host" &&
            { [ "$host" = user ] || lab_start_sshd "$host"; } || return
    done
    for host in $(lab_hosts); do
        await_log "$WORK/sshd/$host" 'Server listening' || return
    done
    chown "$LAB_UID:$LAB_UID" "$WORK/submit" && cd "$WORK/submit" || return
    X509_USER_PROXY=$WORK/submit/proxy.pem
}

# The user's proxy, and a trust folder that the user can read.
lab_make_identity() {
    make_identity &&
        cp -rL "$WORK/ca/certificates" "$WORK/submit/" &&
        X509_CERT_DIR=$WORK/submit/certificates &&
        chown -R "$LAB_UID" "$WORK/user" "$X509_USER_PROXY" "$X509_CERT_DIR"
}

# lab_make_site SITE mapped|self fork|ssh [SLOTS-PER-NODE]: to adjust before lab_start_site.
lab_make_site() {
    local site=$1 options=(--backend "$3")
    [ "$2" = mapped ] || options+=(--personal)
    { [ -e "$WORK/ca" ] || lab_make_identity; } &&
        make_site_for "$LAB_ACCOUNT" "$site" "$site" "${options[@]}" &&
        site_set "$site" site accounts "$2" &&
        site_set "$site" site listen 0.0.0.0:2119 || return
    if [ "$3" = ssh ]; then
        site_set "$site" jobmanager nodes "$(lab_nodes "$site" | sed "s/$/:${4:-1}/" | xargs)"
    fi
    [ "$2" = mapped ] || chown -R "$LAB_UID:$LAB_UID" "$WORK/$site"
}

# lab_start_site SITE [ARGUMENTS OF lab_make_site]: its contact is its name.
lab_start_site() {
    local config=$WORK/$1/agent.conf account=root
    [ $# = 1 ] || lab_make_site "$@" || return
    grep -q '^accounts = mapped' "$config" || account=$LAB_ACCOUNT
    start_daemon "$WORK/$1/agent" exec_on "$1" "$account" gridagent --config "$config" &&
        await_log "$WORK/$1/agent" 'listening on'
}

exec_tcpdump() {
    LAB_DIR=$WORK/labs exec "$SOURCE_DIR/tests/lab/lab" router "$LAB_NAME" tcpdump -Z root "$@"
}

# lab_capture FILE: record the WAN until lab_stop_capture. In "nat" mode that leaves out the LANs.
# Packets reach the file up to a second late; in immediate mode the buffer would hold only 256.
lab_capture() {
    start_daemon "$WORK/capture" exec_tcpdump -n -i any -B 65536 -U -w "$1" \
        net 198.18.0.0/16 && await_log "$WORK/capture" 'listening on'
}

# Fails if the capture missed a packet.
lab_stop_capture() {
    stop_daemon "$WORK/capture" && await_log "$WORK/capture" '^0 packets dropped by kernel'
}
