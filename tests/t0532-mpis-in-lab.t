#!/bin/bash
test_description='other MPIs on sites of several nodes behind NAT, started by ssh and by Slurm'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root
. "$SOURCE_DIR/tests/lib/mpi.sh"

run() {
    submit gridrun --timeout 60 --report report -x OMPI_MCA_btl=self,vader,tcp -x OMPI_MCA_pml=ob1 \
        -x "I_MPI_ROOT=$SOURCE_DIR/build-impi" -x "FI_PROVIDER_PATH=$SOURCE_DIR/build-impi/lib" \
        -x FI_PROVIDER=tcp "$@"
}

test_expect_success 'a site with ssh and a site with Slurm start' '
    lab_start 2 2 20 nat && lab_start_site s0 mapped ssh 2 && slurm_start s1 && slurm_start_site s1 self &&
    build_with mpich census && build_with openmpi census
'

for mpi in openmpi openmpi5 mpich3 impi; do
    test_expect_success "${mpi^^}" "$mpi runs on two nodes by itself, with either back end" '
        build_with $mpi census &&
        for site in s0 s1; do
            run -hosts $site -n 3 -ppn 2 ./census-$mpi >out &&
                test_grep "^3 ranks on 2 nodes, sum ok" out || return
        done && no_process_left
    '
done

test_expect_success OPENMPI5 'a session of Open MPI spans nodes' '
    build_with openmpi5 session_sum && run -hosts s0 -n 3 -ppn 2 ./session_sum-openmpi5 >out &&
    test_grep "^sum 3$" out
'

test_expect_success 'nodes with different MPIs are refused, and do not hang' '
    test_expect_code 125 run -hosts s0 -n 2 -ppn 1 --in census-mpich --in census-openmpi \
        sh -c "if [ \$PMI_RANK = 0 ]; then ./census-mpich; else ./census-openmpi; fi" 2>err &&
    test_grep "build a site.s programs with one MPI" err && no_process_left
'

test_expect_success 'the node attributes of PMI-2 stay on their node' '
    gcc -o pmi2 "$SOURCE_DIR/tests/programs/pmi2_client.c" -lpmi2 &&
    run -hosts s0 -n 4 -ppn 2 ./pmi2 >out &&
    test_lines out {0,1}" of 4: (vector,(0,2,2)), led by 0" {2,3}" of 4: (vector,(0,2,2)), led by 2"
'

# Open MPI is told which ports to use, so that its connections can be told from any others.
test_expect_success 'in a mixed job, the messages between the nodes of a site go through its own MPI' '
    start_daemon "$WORK/capture" exec_on s0n0 root tcpdump -Z root -n -i eth0 -B 65536 -U \
        -w /tmp/lan.pcap tcp portrange 25000-25009 && await_log "$WORK/capture" "listening on" &&
    run -genv OMPI_MCA_btl_tcp_port_min_v4 25000 -genv OMPI_MCA_btl_tcp_port_range_v4 10 \
        -host s0 -n 4 -ppn 2 ./census-openmpi : -host s1 -n 2 -ppn 1 ./census-mpich >out &&
    test_grep "^6 ranks on 4 nodes, sum ok" out && test_json report ".mpi == \"carried\"" &&
    wait_until on s0n0 sh -c "test \$(grep -ao DIRG /tmp/lan.pcap | wc -l) -gt 390000" &&
    lab_stop_capture && no_process_left
'

test_expect_success IMPI,OPENMPI5 'Intel MPI and Open MPI 5 make one job, with the sites taking turns' '
    run -host s0 -n 1 ./census-impi : -host s1 -n 3 -ppn 2 ./census-openmpi5 : \
        -host s0 -n 2 ./census-impi >out &&
    test_grep "^6 ranks on 4 nodes, sum ok, 011122$" out && no_process_left
'

test_done
