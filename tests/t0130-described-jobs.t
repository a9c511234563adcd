#!/bin/bash
test_description='a job runs as it was described, in every form'
. "$(dirname "$0")/lib/harness.sh"

cat >show <<'EOF'
#!/bin/sh
echo "$PMI_RANK $GRIDRUN_SITE ${A:-} $*"
EOF
chmod +x show

# prints GRIDRUN-ARGUMENT...: the lines on stdin, in any order.
prints() {
    sort >expected && gridrun "$@" >out </dev/null && sort out >actual && test_cmp expected actual
}

test_expect_success 'segments have their own arguments and variables, which stay text' '
    prints --local=2 -genv A all -n 1 -env A "\$(HOME)" ./show "\$\$" : -n 2 ./show b <<-\EOF
	0 local0 $(HOME) $$
	1 local0 all b
	2 local1 all b
	EOF
'

test_expect_success 'the dump of that command line runs the same job' '
    mv expected same &&
    gridrun -dumprsl --local=2 -genv A all -n 1 -env A "\$(HOME)" ./show "\$\$" : -n 2 ./show b >job.rsl &&
    prints --local job.rsl <same
'

test_expect_success 'the DUROC index orders the ranks, and the site fills in its variables' '
    cat >job.rsl <<-\EOF &&
	+(&(resourceManagerContact=b)(executable=$(HERE)/show)(arguments=$(LOGNAME))
	   (environment=(GLOBUS_DUROC_SUBJOB_INDEX 1)))
	 (&(resourceManagerContact=a)(executable=$(HERE)/show)(arguments=first)
	   (environment=(GLOBUS_DUROC_SUBJOB_INDEX 0)(A set)))
	EOF
    gridrun --local job.rsl >out &&
    test_grep "^0 [^ ]+ set first$" out &&
    test_grep "^1 [^ ]+  $(id -un)$" out
'

test_expect_success 'in RSL a bare name is first looked for in the working directory' '
    mkdir folder && cp show folder/uname &&
    echo "0 local0  " | prints "&(executable=uname)(directory=$TRASH/folder)" &&
    uname | prints "&(executable=uname)" &&
    uname | prints -n 1 -wdir folder uname
'

test_expect_success 'an XML job takes its sites from the command line' '
    echo "<job><executable>$TRASH/show</executable><argument>x</argument><count>2</count></job>" >job.xml &&
    printf "0 local0  x\n1 local1  x\n" | prints --local=2 job.xml
'

test_expect_success 'with no sites, a note says when ranks outnumber the cores' '
    core=$(taskset -cp $$ | grep -oE "[0-9]+$") &&
    taskset -c "$core" gridrun -n 2 true 2>err &&
    test_grep "2 ranks share this machine.s 1 core;" err &&
    taskset -c "$core" gridrun -n 1 true 2>err &&
    test_must_be_empty err
'

test_expect_success 'CMake finds gridrun as its mpiexec, and ctest passes' '
    mkdir project && cp "$SOURCE_DIR/tests/programs/hello.c" project &&
    cat >project/CMakeLists.txt <<-\EOF &&
	cmake_minimum_required(VERSION 3.10)
	project(hello C)
	find_package(MPI REQUIRED)
	add_executable(hello hello.c)
	target_link_libraries(hello MPI::MPI_C)
	enable_testing()
	add_test(NAME hello COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2
	         ${MPIEXEC_PREFLAGS} $<TARGET_FILE:hello> ${MPIEXEC_POSTFLAGS})
	set_tests_properties(hello PROPERTIES PASS_REGULAR_EXPRESSION "rank 1 of 2 at local1, sum 1")
	EOF
    cmake -S project -B project/build -DMPI_C_COMPILER="$(command -v mpicc.mpich mpicc | head -n 1)" \
        -DMPIEXEC_EXECUTABLE="$(command -v gridrun)" -DMPIEXEC_PREFLAGS=--local=2 &&
    cmake --build project/build &&
    (cd project/build && ctest --output-on-failure --no-tests=error) &&
    no_process_left
'

test_expect_success 'ranks that share a node agree on that without the barrier' '
    build_program hello &&
    timeout 60 gridrun --local "+ $(subjob north 3 ./hello "(subjobStartType=no-barrier)")
        $(subjob south 2 ./hello "(subjobStartType=no-barrier)")" >out &&
    test_lines out "rank "{0,1,2}" of 5 at local0, sum 10" "rank "{3,4}" of 5 at local1, sum 10"
'

test_done
