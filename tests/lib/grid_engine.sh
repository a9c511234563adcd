# shellcheck shell=bash
# A real Grid Engine cluster at a site of the lab, from Debian's packages as scripts/install-deps
# unpacks them. Read on request, after harness.sh.
#
#   lab_start 1 2 0 open && grid_engine_start s0 && grid_engine s0 qstat
#
# Each node has 4 slots. The environment "spread" fills nodes in turn, "pairs" takes two slots of
# each, and "smp" stays on one. The queue "short" allows 5 minutes.

GRID_ENGINE=$(realpath -m "$SOURCE_DIR/build-gridengine/usr")
[ ! -x "$GRID_ENGINE/lib/gridengine/sge_qmaster" ] || test_set_prereq GRID_ENGINE

# grid_engine_variables SITE: print what a profile there would set.
grid_engine_variables() {
    printf '%s\n' "SGE_ROOT=$LAB_PUBLIC/sge-$1" SGE_CELL=default SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445
}

# exec_with_grid_engine SITE HOST ACCOUNT COMMAND...
exec_with_grid_engine() {
    local variables
    mapfile -t variables < <(grid_engine_variables "$1")
    exec_on "$2" "$3" env "${variables[@]}" "${@:4}"
}

# grid_engine SITE COMMAND...: as root, on the head.
grid_engine() {
    (exec_with_grid_engine "$1" "$1" root "${@:2}")
}

# Its programs look for each other under /usr, so the site's hosts see them there.
grid_engine_make_root() {
    local site=$1 root=$LAB_PUBLIC/sge-$1 host folder
    for host in $(lab_hosts "$site"); do
        on "$host" mount -t overlay -o "lowerdir=$GRID_ENGINE:/usr" overlay /usr || return
    done
    mkdir -p "$root"/{bin,lib,utilbin,default/common,spool/{qmaster/job_scripts,nodes}} &&
        ln -s /usr/share/gridengine/util "$root" || return
    for folder in bin lib utilbin; do
        ln -s /usr/lib/gridengine "$root/$folder/$(sh "$GRID_ENGINE/share/gridengine/util/arch")" || return
    done
    echo "$site" >"$root/default/common/act_qmaster"
    sed -E -e 's/^(admin_user) .*/\1 none/; s/^(spooling_method) .*/\1 classic/' \
        -e "s|^(spooling_lib) .*|\1 libspoolc|" \
        -e "s|^(spooling_params) .*|\1 $root/default/common;$root/spool/qmaster|" \
        -e "s|^(qmaster_spool_dir) .*|\1 $root/spool/qmaster|" \
        "$GRID_ENGINE/share/gridengine/default-bootstrap" >"$root/default/common/bootstrap"
    sed -E -e "s|^(execd_spool_dir) .*|\1 $root/spool/nodes|; s|^(mailer) .*|\1 /bin/true|" \
        -e "s/flush_time=[0-9:]*/flush_time=00:00:01/" \
        "$GRID_ENGINE/share/gridengine/default-configuration" >"$root/configuration"
    grid_engine "$site" sh -ec 'cd "$SGE_ROOT"; PATH=$PATH:/usr/lib/gridengine
        spoolinit classic libspoolc "$PWD/default/common;$PWD/spool/qmaster" init
        spooldefaults configuration "$PWD/configuration"
        spooldefaults complexes "$PWD/util/resources/centry"
        spooldefaults usersets "$PWD/util/resources/usersets"
        spooldefaults managers root'
}

# grid_engine_add SITE QCONF-OPTION TEMPLATE-OPTION SED-SCRIPT
grid_engine_add() {
    grid_engine "$1" sh -ec 'qconf $1 | sed -E "$2" >/tmp/object && qconf "$0" /tmp/object' "${@:2}"
}

# grid_engine_add_environment SITE NAME RULE
grid_engine_add_environment() {
    printf '%s\n' "pe_name $2" 'slots 99' {user,xuser}'_lists NONE' {start,stop}'_proc_args NONE' \
        "allocation_rule $3" 'control_slaves TRUE' 'job_is_first_task TRUE' 'urgency_slots min' \
        {accounting_summary,qsort_args}' FALSE' | sed '/^qsort_args/s/FALSE/NONE/' |
        grid_engine "$1" sh -c 'cat >/tmp/object && qconf -Ap /tmp/object'
}

grid_engine_configure() {
    local site=$1 nodes queue
    nodes=$(lab_nodes "$site" | xargs)
    queue="s/^(hostlist) .*/\\1 $nodes/; s/^(slots) .*/\\1 4/; s/^(pe_list) .*/\\1 pairs smp spread/"
    queue+='; s/^(load_thresholds) .*/\1 NONE/'
    grid_engine "$site" qconf -ah "${nodes// /,}" && grid_engine "$site" qconf -as "$site" &&
        grid_engine_add "$site" -Msconf -ssconf 's/^(flush_(submit|finish)_sec) .*/\1 1/; s/^(schedule_interval) .*/\1 0:0:2/' &&
        grid_engine_add_environment "$site" spread '$fill_up' &&
        grid_engine_add_environment "$site" pairs 2 &&
        grid_engine_add_environment "$site" smp '$pe_slots' &&
        grid_engine_add "$site" -Aq -sq "s/^(qname) .*/\\1 all.q/; $queue" &&
        grid_engine_add "$site" -Aq -sq "s/^(qname) .*/\\1 short/; s/^(h_rt) .*/\\1 300/; s/^(seq_no) .*/\\1 9/; $queue"
}

# grid_engine_is_idle SITE: every node is up, and there is no job.
grid_engine_is_idle() {
    [ "$(grid_engine "$1" qstat -f -u '*' | grep -cE '^all.q@.* lx-[a-z0-9]+ *$')" = "$(lab_nodes "$1" | wc -l)" ] &&
        [ -z "$(grid_engine "$1" qstat -u '*')" ]
}

# grid_engine_start SITE. SGE_ND keeps a daemon in the foreground. Logs are in $WORK/sge/.
grid_engine_start() {
    local site=$1 node
    mkdir -p "$WORK/sge" && grid_engine_make_root "$site" &&
        start_daemon "$WORK/sge/$site" exec_with_grid_engine "$site" "$site" root SGE_ND=1 sge_qmaster &&
        wait_until grid_engine "$site" qconf -sh && grid_engine_configure "$site" || return
    for node in $(lab_nodes "$site"); do
        start_daemon "$WORK/sge/$node" exec_with_grid_engine "$site" "$node" root SGE_ND=1 sge_execd || return
    done
    wait_until grid_engine_is_idle "$site"
}
