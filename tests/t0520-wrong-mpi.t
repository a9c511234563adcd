#!/bin/bash
test_description='an MPI that cannot run the job fails it at once, with the cause'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

# refused PATTERN GRIDRUN-ARGUMENT...: no rank gets past MPI_Init.
refused() {
    test_expect_code 125 gridrun --timeout 60 "${@:2}" >out 2>err &&
        test_grep "$1" err && test_must_be_empty out && no_process_left
}

test_expect_success 'the programs build' '
    build_program relay && build_program dynamic &&
    MPI=openmpi compile_mpi "$SOURCE_DIR/tests/programs/relay.c" open-relay
'

test_expect_success 'Open MPI is refused across sites with --mpi direct, also behind a script' '
    refused "Open MPI.* cannot be routed directly; leave out --mpi direct" \
        --mpi direct --local=2 -n 2 ./open-relay &&
    refused "uses Open MPI v[0-9.]+, whose messages cannot be routed directly" \
        --mpi direct --local=2 -n 2 sh -c "eval ./open-relay"
'

test_expect_success 'Open MPI is refused behind a wrapper that closes descriptors' '
    test_expect_code 125 gridrun --timeout 60 --local -n 2 \
        bash -c "exec {GRIDRUN_LAYOUT_FD}<&- ./open-relay" 2>err &&
    test_grep "closed the descriptors.*close_fds=False" err
'

test_expect_success 'outside the job, the handles of another MPI pass through unharmed' '
    gridrun --timeout 60 --local -n 1 env -u GRIDRUN_LAYOUT_FD OMPI_MCA_btl=self \
        OMPI_MCA_pml=ob1 OMPI_MCA_ess_singleton_isolated=1 ./open-relay >out &&
    test_grep "^0 C got 0 sum 0$" out
'

test_expect_success 'ranks that would each be rank 0 are refused' '
    refused "MPI started on its own.* 2 ranks" --local -n 2 \
        env -u PMI_FD -u PMI_RANK -u PMI_SIZE ./relay
'

for function in MPI_Comm_{spawn,spawn_multiple,connect,accept,join} MPI_{Open_port,Publish_name}; do
    test_expect_success "$function fails at once" '
        refused "called $function, but .* fixed at its start" --local=2 -n 2 ./dynamic $function
    '
done

test_expect_success 'a program that handles errors gets one from these, and goes on' '
    use_loopback_for_mpis && build_with mpich dynamic && build_with openmpi dynamic &&
    for job in "--local ./dynamic-openmpi" "--local=2 ./dynamic-"{mpich,openmpi}; do
        for function in MPI_Open_port MPI_Comm_spawn; do
            gridrun --timeout 60 -n 2 $job $function handle >out 2>err &&
                test_lines out unsupported unsupported && test_grep "called $function, but" err || return
        done
    done &&
    refused "called MPI_Open_port" --local -n 2 ./dynamic-openmpi MPI_Open_port
'

test_expect_success MPICH5 'the OFI network module is refused in a direct job across sites' '
    build_for_mpich5 relay &&
    refused "its ofi network module.*NETMOD=ucx" --mpi direct --local=2 -n 2 \
        sh -c "MPIR_CVAR_CH4_NETMOD=ofi ./relay5" &&
    refused "not an MPICH that uses UCX" --mpi direct --local --route tcp -n 2 \
        -genv MPICH_CH4_NETMOD OFI ./relay5
'

test_expect_success MPICH5 'the standard ABI, whose handles are not those of MPICH, is refused' '
    gcc -DMPI_ABI -o abi "$SOURCE_DIR/tests/programs/relay.c" -I"$MPICH5/include" \
        -L"$MPICH5/lib" -Wl,-rpath,"$MPICH5/lib" -lmpi_abi &&
    refused "standard MPI ABI" --local=2 -n 2 ./abi &&
    refused "standard MPI ABI" --local=2 -n 2 sh -c "eval ./abi" &&
    gridrun --timeout 60 --local -n 2 ./abi >out && test_grep "^1 C got" out
'

test_done
