#!/bin/bash
test_description='tools that build their own mpiexec or mpirun command line, on plain ssh nodes'
. "$(dirname "$0")/lib/harness.sh"
skip_all_unless_root

parsl=$SOURCE_DIR/build-parsl
[ ! -x "$parsl/bin/process_worker_pool.py" ] || test_set_prereq PARSL

# on_head [NAME=VALUE...] COMMAND...: as the user, in the home, with the two names first in PATH.
on_head() {
    as_user s0 env -C "/home/$LAB_ACCOUNT" PATH="$LAB_PUBLIC/gridrun/libexec/gridrun:$parsl/bin:$LAB_PATH" "$@" </dev/null
}

test_expect_success 'two nodes start' '
    lab_start 1 2 0 open && home=$WORK/homes/s0/$LAB_ACCOUNT && lab_nodes s0 >"$home/nodes" &&
    build_program hello && cp hello "$home"
'

test_expect_success 'CMake finds mpiexec, and CTest passes and fails tests through it' '
    mkdir "$home/project" && cp "$SOURCE_DIR/tests/programs/hello.c" "$home/project" &&
    cat >"$home/project/CMakeLists.txt" <<-\EOF &&
	cmake_minimum_required(VERSION 4.4)
	project(hello C)
	find_package(MPI REQUIRED)
	add_executable(hello hello.c)
	target_link_libraries(hello MPI::MPI_C)
	enable_testing()
	set(launch ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS})
	add_test(NAME hello COMMAND ${launch} $<TARGET_FILE:hello> ${MPIEXEC_POSTFLAGS})
	add_test(NAME where COMMAND ${launch} hostname)
	add_test(NAME fails COMMAND ${launch} false)
	set_tests_properties(fails PROPERTIES WILL_FAIL TRUE)
	EOF
    cmake=$(dirname "$(command -v cmake)") &&
    on_head "$cmake/cmake" -S project -B built -DMPI_C_COMPILER=/usr/bin/mpicc.mpich && on_head "$cmake/cmake" --build built &&
    on_head HYDRA_HOST_FILE="/home/$LAB_ACCOUNT/nodes" "$cmake/ctest" --test-dir built -j 3 -V >out &&
    test_grep "rank 1 of 2 at local0, sum 1" out && test_grep ": s0n0$" out && test_grep ": s0n1$" out &&
    test_grep "100% tests passed.* out of 3" out && no_process_left
'

test_expect_success PARSL 'Parsl runs MPI tasks, and starts its blocks, through both names' '
    cp "$SOURCE_DIR/tests/programs/parsl-flow.py" "$home" &&
    on_head PBS_NODEFILE="/home/$LAB_ACCOUNT/nodes" python parsl-flow.py &&
    grep -v -e ^- -e "^$" "$home/task.out" >out &&
    test_lines out "rank "{0..3}" of 4 at local0, sum 6" s0n{0,0,1,1} &&
    test_lines "$home/mpiexec.out" "rank "{0,1}" of 2 at local0, sum 1" s0n{0,1} &&
    test_lines "$home/mpirun.out" "rank "{0,1}" of 2 at local0, sum 1" s0n{0,1} && no_process_left
'

test_done
