#!/bin/bash
test_description='ranks that differ in their numbers, processors, GPUs or way of calling MPI'
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

[ "$(uname -m)" != x86_64 ] || test_set_prereq X86_64
[ "$(nproc)" -lt 2 ] || test_set_prereq TWO_PROCESSORS

# The rank library as a machine would build it whose long double has 16 bytes too, but 113 bits.
build_quad_library() {
    local objects
    mapfile -t objects < <(find "$BUILD_DIR/transport" -name 'libgridrun_rank_so-*.o' \
        ! -name '*-mpi_context.o')
    mpicc.mpich -c -fPIC -fvisibility=hidden -mlong-double-128 -D_GNU_SOURCE -I"$SOURCE_DIR" \
        "$SOURCE_DIR/transport/rank/ucx/mpi_context.c" && gcc -shared -o quad.so mpi_context.o "${objects[@]}"
}

# show_gpus VARIABLE=LIST...: two ranks print what they get of those variables.
show_gpus() {
    env "$@" gridrun -n 2 -l --gpus-per-rank 2 \
        sh -c 'echo $ROCR_VISIBLE_DEVICES $HIP_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES $GPU_DEVICE_ORDINAL' >out
}

test_expect_success 'the programs build' '
    build_program relay && build_program waiting
'

test_expect_success X86_64 'sites whose long double differs only in format are refused at the start' '
    build_quad_library && quad="env LD_PRELOAD=$PWD/quad.so ./relay" &&
    gridrun --timeout 60 --local=2 -n 2 $quad &&
    test_expect_code 125 gridrun --timeout 60 --local=2 -n 1 ./relay : -n 1 $quad >out 2>err &&
    test_grep "long double.*(64.*113|113.*64)" err && test_must_be_empty out
'

test_expect_success 'ranks that outnumber the processors of their cpuset sleep when they wait' '
    first=$(taskset -cp $$ | sed "s/.*: //; s/[-,].*//") &&
    taskset -c "$first" gridrun --timeout 60 --local -n 2 ./waiting waiting_sleeps
'

test_expect_success TWO_PROCESSORS 'ranks that are each bound to a processor of their own do not' '
    run_cases --local -n 2 --bind-to hwthread ./waiting waiting_spins
'

test_expect_success 'AMD GPUs are numbered within those that ROCm is given, and those of NVIDIA are not' '
    show_gpus {ROCR,CUDA}_VISIBLE_DEVICES=4,5,6,7 GPU_DEVICE_ORDINAL=4,5,6,7 &&
    test_lines out "[0] 4,5 0,1 4,5 0,1" "[1] 6,7 0,1 6,7 0,1" &&
    show_gpus ROCR_VISIBLE_DEVICES=1,3,5,7 && test_lines out "[0] 1,3" "[1] 5,7" &&
    show_gpus HIP_VISIBLE_DEVICES=1,3,5,7 && test_lines out "[0] 1,3" "[1] 5,7"
'

test_expect_success 'a choice among those is dealt out, and counted' '
    show_gpus ROCR_VISIBLE_DEVICES=3,4,5,6,7 HIP_VISIBLE_DEVICES=0,2,3,4 &&
    test_lines out "[0] 3,4,5,6,7 0,2" "[1] 3,4,5,6,7 3,4" &&
    test_expect_code 125 show_gpus ROCR_VISIBLE_DEVICES=3,4,5,6,7 HIP_VISIBLE_DEVICES=0,2 2>err &&
    test_grep "ask for 4 GPUs, and it has 2" err
'

test_expect_success MPICH5 'a rank that calls MPI through ctypes shares a collective with others' '
    build_for_mpich5 relay && script=$SOURCE_DIR/tests/programs/relay-ctypes.py &&
    gridrun --timeout 20 --local=2 -n 3 ./relay5 : \
        -n 1 "$MPICH5/bin/python" "$script" "$MPICH5/lib/libmpi.so.12" >out &&
    test "$(grep -c "sum 6$" out)" = 4
'

test_done
