#!/bin/bash
test_description='what nodes have in them: container bridges, InfiniBand and AMD GPUs'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

# pretend NODE FILE=TEXT...: the node has these files under /sys/class, beside its interfaces.
pretend() {
    on "$1" sh -ec '
        cp -a /sys/class/net /run/net && mount -t tmpfs -o mode=755 tmpfs /sys/class && mv /run/net /sys/class/
        for entry; do
            path=/sys/class/${entry%=*} && mkdir -p "${path%/*}" && echo "${entry#*=}" >"$path"
        done' sh "${@:2}"
}

# shows TEXT [OPTION...]: a rank on the first node has these two variables.
shows() {
    submit gridrun -hosts s0 -n 1 "${@:2}" sh -c 'echo "$UCX_NET_DEVICES|$OMPI_MCA_btl_tcp_if_exclude"' >out &&
        test_lines out "$1"
}

test_expect_success 'nodes without a bridge are left as they are' '
    lab_start 2 2 0 open && lab_start_site s0 self ssh && lab_start_site s1 self fork &&
    home=$WORK/homes/s0/$LAB_ACCOUNT && shows "|"
'

test_expect_success 'MPICH and Open MPI run on nodes that have one address on their bridges' '
    for node in $(lab_nodes s0); do
        on $node sh -ec "ip link add docker0 type bridge; ip link add inner type veth peer name outer
            ip link set inner master docker0 up; ip link set outer up
            ip addr add 172.17.0.1/16 dev docker0; ip link set docker0 up" || return
    done &&
    for MPI in mpich openmpi; do
        build_program hello && submit gridrun --timeout 30 -hosts s0:2,s1:1 ./hello >out 2>err &&
        test_grep "rank 1 of 3 at s0, sum 3" out && test_must_be_empty err || return
    done
'

test_expect_success 'InfiniBand stays in use' '
    pretend s0n0 infiniband/mlx5_0/ports/{1,2}/state=ACTIVE kfd/kfd/topology/nodes/{0/gpu_id=0,{1,2,3,4}/gpu_id=4711} &&
    shows "lo,eth0,mlx5_0:1,mlx5_0:2|docker0,127.0.0.1/8"
'

test_expect_success 'a choice of interfaces stands, in a variable or in a file' '
    shows "eth0|" -genv UCX_NET_DEVICES eth0 --mca btl_tcp_if_include eth0 &&
    mkdir -p "$home"/mpi/{bin,etc} && echo "  btl_tcp_if_include = eth0" >"$home/mpi/etc/openmpi-mca-params.conf" &&
    echo UCX_NET_DEVICES=eth0 >"$home/ucx.conf" &&
    shows "|" --setup "PATH=\$HOME/mpi/bin:\$PATH"
'

test_expect_success 'AMD GPUs that no variable lists are counted and dealt out' '
    on_gpus() {
        as_user s0 gridrun --nodes -hosts s0n0:2 -l --gpus-per-rank "$1" printenv ROCR_VISIBLE_DEVICES >out </dev/null
    } &&
    on_gpus 2 && test_lines out "[0] 0,1" "[1] 2,3" &&
    test_expect_code 125 on_gpus 3 2>err && test_grep "ask for 6 GPUs, and it has 4" err
'

test_done
