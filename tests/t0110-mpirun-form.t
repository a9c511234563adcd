#!/bin/bash
test_description='the mpirun form and machine files describe jobs'
. "$(dirname "$0")/lib/harness.sh"

# sites_are "CONTACT COUNT ..." GRIDRUN-ARGUMENT...
sites_are() {
    echo "$1" >expected && shift && gridrun -dumprsl "$@" >dump &&
        sed -nE 's/.*\((resource_manager_contact|count)=(.*)\)/\2/p' dump | xargs >actual &&
        test_cmp expected actual
}

test_expect_success 'help and version go to stdout' '
    gridrun -version >out && test_grep "^gridrun [0-9]" out &&
    gridrun --help >help && test_grep -e "-machinefile" help &&
    test_expect_code 125 gridrun --help >/dev/full
'

test_expect_success 'the man page has every option that help lists' '
    grep "^[* ] -" help | cut -c 3- | sed "s/  .*//" | grep -oE "(^| )-[a-z-]+" | sed "s/^ *-*//" >names &&
    test "$(wc -l <names)" -gt 55 &&
    mandoc -Tutf8 "$SOURCE_DIR/man/gridrun.1" | sed "s/.\x08//g" >page &&
    while read -r name; do
        test_grep -e " --?$name\b" page || return 1
    done <names
'

test_expect_success 'a machine file wraps around, however it was saved' '
    printf "\357\273\277# sites\r\n\"north:2120\"\t10\r\n\r\nsouth:5 # Hydra\r\n" >sites &&
    sites_are "north:2120 10 south 5 north:2120 2" -machinefile sites -np 17 app
'

test_expect_success 'the default machine file is looked for in three places' '
    export XDG_CONFIG_HOME=$TRASH/config &&
    sites_are "2" -n 2 app &&
    mkdir -p config/gridrun && echo third >config/gridrun/machines &&
    sites_are "third 2" -n 2 app &&
    echo second >machines &&
    sites_are "second 2" -n 2 app &&
    echo first >named &&
    GRIDRUN_MACHINEFILE=named sites_are "first 2" -n 2 app &&
    sites_are "local0 1 local1 1" --local=2 -n 2 app &&
    rm -r machines config
'

test_expect_success 'a machine file that was named must exist' '
    test_expect_code 125 env GRIDRUN_MACHINEFILE=gone gridrun -n 1 app 2>err &&
    test_grep "cannot read gone" err
'

test_expect_success 'every option of a segment survives as RSL' '
    gridrun -dumprsl -hosts north:2,south -name "a job" -genv A "\$(HOME)" -bind-to core --stage-libs \
        -n 3 -ppn 2 -wdir /w --in a=b --out c=%s.c --setup "echo \"hi\"" --cpus-per-rank 2 \
        --gpus-per-rank 1 --mem-per-rank 1500K --queue q --project p --walltime 90 \
        --scheduler-arg --exclusive ./app "" "$(printf "cr\rlf\n(*")" : -n 1 hostname >first &&
    test_grep "max_wall_time=90s" first &&
    gridrun -dumprsl -globusrsl first >second &&
    test_cmp first second
'

test_expect_success 'what other launchers have and gridrun lacks is refused, all at once' '
    test_expect_code 125 gridrun -outfile-pattern x -prepend-pattern y -nolocal app 2>err &&
    for option in outfile-pattern prepend-pattern nolocal; do
        test_grep -e "-$option is not supported: " err || return 1
    done
'

test_expect_success 'every option in the help of Hydra and Open MPI is known by name' '
    { mpiexec.mpich -h && for topic in "" mapping ranking binding output input launch; do
        mpirun.openmpi --allow-run-as-root --help $topic
    done; } | grep -oP "^ {0,4}(-[a-zA-Z-]+[|/])*\K--?[a-zA-Z][a-zA-Z-]*" | sort -u >names &&
    test "$(wc -l <names)" -gt 60 &&
    while read -r name; do
        gridrun -dumprsl "$name" 2>&1 | grep "there is no option"
    done <names >unknown;
    test_must_be_empty unknown
'

test_expect_success 'an option that only prints gets a note' '
    gridrun --display-map --allow-run-as-root --oversubscribe -n 1 true 2>err &&
    test_lines err "gridrun: --display-map has no effect; --explain shows where ranks go"
'

test_expect_success 'segments come from a file, however it was saved' '
    printf "\357\273\277# two\r\n-n 2 -host a\tone\r\n\r\n-np 1 -host b two 3\r\n" >segments &&
    sites_are "a 2 b 1" -configfile segments && test_grep "arguments=.3" dump &&
    test_expect_code 125 gridrun --app segments app 2>err && test_grep "names every program" err
'

test_done
