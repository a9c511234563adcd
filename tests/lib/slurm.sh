# shellcheck shell=bash
# A real Slurm cluster at a site of the lab, with a controller and a munge key of its own. Nothing
# under /etc changes, and the daemons end with the lab. Part of common.sh.
#
#   lab_start 2 2 20 nat && slurm_start s0 && slurm_start_site s0 mapped
#   slurm s0 squeue
#
# Each node claims 4 CPUs, 1000 MB and 2 GPUs, whatever the machine has. The partitions share the
# nodes: "main" is the default, "short" allows 5 minutes, and "urgent" preempts the other two.

# slurm_conf SITE: print the path, which is the same on all the site's hosts.
slurm_conf() {
    echo "$LAB_PUBLIC/slurm-$1/slurm.conf"
}

# slurm SITE COMMAND...: as root, on the head.
slurm() {
    on "$1" env SLURM_CONF="$(slurm_conf "$1")" "${@:2}"
}

# Lab hosts have no cgroups. Naming a version keeps slurmd from looking for one, and the plugins
# below need none. Any character device can stand for a GPU.
slurm_write_settings() {
    local site=$1 folder=$2
    echo CgroupPlugin=cgroup/v1 >"$folder/cgroup.conf"
    printf 'Name=gpu File=/dev/%s\n' zero full >"$folder/gres.conf"
    cat >"$folder/slurm.conf" <<END
ClusterName=$site
SlurmctldHost=$site
SlurmUser=root
StateSaveLocation=$folder/state
SlurmdSpoolDir=/run/slurmd
TmpFS=/dev/shm
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=200
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
GresTypes=gpu
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
MailProg=/bin/true
ReturnToService=2
${SLURM_SETTINGS:-}
NodeName=$(lab_nodes "$site" | paste -sd ,) CPUs=4 RealMemory=1000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES
PartitionName=short Nodes=ALL MaxTime=5
PartitionName=urgent Nodes=ALL PriorityTier=2
END
}

# slurm_start_daemon SITE HOST PROGRAM: with munged beside it. Logs are in $WORK/slurm/.
slurm_start_daemon() {
    local conf
    conf=$(slurm_conf "$1")
    on "$2" mkdir -p /run/munge /run/slurmd &&
        start_daemon "$WORK/slurm/$2-munge" exec_on "$2" root munged --foreground --force \
            --key-file="${conf%/*}/munge.key" --seed-file=/run/munge/seed &&
        await_log "$WORK/slurm/$2-munge" 'Created .* work thread' &&
        start_daemon "$WORK/slurm/$2" exec_on "$2" root env SLURM_CONF="$conf" "$3" -D
}

# slurm_is_idle SITE: every node is up, and no job holds or waits for one.
slurm_is_idle() {
    [ "$(slurm "$1" sinfo -h -o %T | sort -u)" = idle ] && [ -z "$(slurm "$1" squeue -h)" ]
}

# slurm_start SITE: $SLURM_SETTINGS may hold more lines for slurm.conf.
slurm_start() {
    local site=$1 folder node
    folder=$(dirname "$(slurm_conf "$site")")
    mkdir -p "$folder/state" "$WORK/slurm" &&
        mungekey --create --keyfile="$folder/munge.key" &&
        slurm_write_settings "$site" "$folder" &&
        slurm_start_daemon "$site" "$site" slurmctld &&
        await_log "$WORK/slurm/$site" 'Running as primary controller' &&
        pgrep -P "$(cat "$WORK/slurm/$site.pid")" >>"$WORK/.daemons" || return
    for node in $(lab_nodes "$site"); do
        slurm_start_daemon "$site" "$node" slurmd || return
    done
    wait_until slurm_is_idle "$site"
}

# slurm_start_site SITE mapped|self: an agent whose jobs go to the site's cluster.
slurm_start_site() {
    lab_make_site "$1" "$2" slurm &&
        site_set "$1" environment SLURM_CONF "$(slurm_conf "$1")" &&
        lab_start_site "$1"
}
