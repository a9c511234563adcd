#!/bin/bash
test_description='sites with different MPIs make one job, with no option'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"

use_loopback_for_mpis
run() {
    gridrun --timeout 60 --report report "$@"
}

# chooses MODE COMMAND...: that command, with two ranks at each of two sites, works in that mode.
chooses() {
    machine_file 2 north south >sites && run -f sites -n 4 -wdir "$PWD" "${@:2}" >out &&
        test_grep "^4 ranks on 2 nodes, sum ok" out && test_json report ".mpi == \"$1\""
}

# mixed OPTION...: Open MPI at north and MPICH at south.
mixed() {
    run "$@" -host "$north" -n 2 ./census-openmpi : -host "$south" -n 2 ./census-mpich
}

test_expect_success 'two agents start' '
    make_identity && start_site north && start_site south &&
    north=$(contact north) && south=$(contact south) &&
    build_with mpich census && build_with openmpi census
'

test_expect_success 'Open MPI and MPICH are carried, and the report names both' '
    mixed >out 2>err && test_grep "^4 ranks on 2 nodes, sum ok, 0011$" out &&
    test_must_be_empty err && no_process_left &&
    test_json report ".mpi == \"carried\" and (.subjobs[0].mpi | test(\"^Open MPI v4\"))
        and (.subjobs[1].mpi | test(\"^MPICH 4\"))"
'

test_expect_success '--dry-run and --explain name the MPIs and the mode' '
    mixed --dry-run 2>err && test_grep "north: census-openmpi would use .*\(Open MPI 4\.1" err &&
    test_grep "would be carried" err &&
    mixed --explain >out && test_grep "^MPI, carried$" out &&
    test_grep "0-1 +north: Open MPI 4\.1" out && test_grep "2-3 +south: MPICH 4\.0" out
'

test_expect_success 'one MPICH on UCX stays direct, unless the user says otherwise' '
    chooses direct ./census-mpich && chooses carried --mpi carried ./census-mpich
'

test_expect_success 'it stays direct behind a command, or a script that loads nothing' '
    printf "#!/bin/sh\n# no module here\nexport GPU=\$MPI_LOCALRANKID\nexec \"\$@\"\n" >bind &&
    chmod +x bind && chooses direct ./bind ./census-mpich &&
    chooses direct env A=1 nice ./census-mpich && chooses direct sh -c "echo && ./census-mpich"
'

test_expect_success 'behind any other script, the MPIs that the ranks load decide' '
    echo "case \$GRIDRUN_SITE in north) mpi=\$north ;; *) mpi=\$south ;; esac" >settings &&
    for choice in direct,mpich,mpich carried,openmpi,mpich carried,mpich,openmpi carried,openmpi,openmpi; do
        IFS=, read -r mode at_north at_south <<<"$choice" &&
            chooses "$mode" -env north "$at_north" -env south "$at_south" \
                sh -c ". ./settings; ./census-\$mpi" && no_process_left || return
    done &&
    chooses carried sh -c "if [ \$GRIDRUN_SITE = north ]; then ./census-mpich; else ./census-openmpi; fi" &&
    run --explain --local=2 -n 2 sh -c "eval ./census-mpich" >out &&
    test_grep "^MPI, carried unless all ranks load one MPICH" out
'

test_expect_success MPICH5 'so two versions of MPICH are carried, and Python on one is direct' '
    build_with mpich5 census && build_with mpich5 relay &&
    chooses carried -env north mpich5 -env south mpich sh -c ". ./settings; ./census-\$mpi" &&
    run --local=2 -n 1 ./relay-mpich5 : \
        -n 1 "$MPICH5/bin/python" "$SOURCE_DIR/tests/programs/relay.py" >out &&
    test_lines out "0 C got 1 sum 1" "1 Python got 0 sum 1" && test_json report ".mpi == \"direct\""
'

test_expect_success 'a program that turns out direct finds only the functions that its MPI has' '
    build_program optional && run --local=2 -n 2 sh -c "eval ./optional" >out &&
    test_lines out "old yes, new no" "old yes, new no"
'

test_expect_success 'a rank that only asks about its MPI does not wait for the others' '
    run --local=2 -n 1 sh -c "eval ./optional ask" : -n 1 true >out && test_grep "^MPICH" out
'

test_expect_success 'ranks do not wait for the MPI of one that has ended' '
    test_expect_code 1 run --local=2 -n 1 sh -c "eval ./census-mpich" : -n 1 true 2>err &&
    test_grep "rank 1 .* without calling MPI_Finalize" err && no_process_left
'

test_expect_success 'a script in a carried job is told its rank in the whole job' '
    run --mpi carried --local=2 -n 2 sh -c "echo \$PMI_RANK/\$PMI_SIZE" >out &&
    test_lines out 0/2 1/2
'

test_expect_success 'an MPI that passes the front by does not take its site for the job' '
    for other in mpich openmpi; do
        test_expect_code 125 run --local=2 -n 1 env -u LD_PRELOAD ./census-mpich : \
            -n 1 sh -c "eval ./census-$other" >out 2>err &&
            test_grep "started without gridrun.s library" err && test_must_be_empty out &&
            no_process_left || return
    done
'

test_expect_success 'two MPIs at one site are refused before any rank starts' '
    test_expect_code 125 mixed -host "$south" -n 1 ./census-openmpi : 2>err &&
    test_grep "site south: some ranks would use .* and others" err &&
    test_json report ".started == null"
'

test_expect_success 'what the file of a program shows is refused before a site is asked' '
    echo "const char *volatile name = \"PMI_FD\"; int main(void) { return !name; }" |
        cc -x c - -static -o sealed &&
    for refusal in "sealed:linked in statically" "census-openmpi:leave out --mpi direct"; do
        test_expect_code 125 run --mpi direct -hosts "$north,$south" -n 2 "./${refusal%:*}" 2>err &&
            test_grep "${refusal#*:}" err && ! grep node err &&
            test_json report "all(.subjobs[]; .workdir == null)" || return
    done
'

test_expect_success 'the user is told when a program that uses GPUs is carried' '
    cc -x c /dev/null -shared -o libcudart.so.12 &&
    mpicc.mpich -o on-gpu "$SOURCE_DIR/tests/programs/census.c" -Wl,--no-as-needed \
        -L. -l:libcudart.so.12 -Wl,-rpath,"$PWD" &&
    run --local=2 -n 2 ./on-gpu 2>err && test_must_be_empty err &&
    run --local=2 -n 2 --mpi carried ./on-gpu 2>err && test_grep "uses GPUs, but .* carried" err
'

test_expect_success 'a rank that leaves early ends a carried job' '
    test_expect_code 1 run -host "$south" -n 2 ./census-mpich leave : \
        -host "$north" -n 2 ./census-openmpi leave 2>err &&
    test_grep "rank 3 .* without calling MPI_Finalize" err && no_process_left
'

test_expect_success 'a choice of mode that is none is refused' '
    test_expect_code 125 run --mpi open --local true 2>err && test_grep "auto, direct or carried" err
'

test_expect_success MPICH3,MPICH5,MVAPICH,IMPI,OPENMPI5 'seven MPIs make one job' '
    segments=() &&
    for mpi in mpich3 mpich5 mvapich impi openmpi5; do
        build_with $mpi census && start_site $mpi || return
        segments+=(-host "$(contact $mpi)" -n 2 ./census-$mpi :)
    done &&
    mixed "${segments[@]}" >out && test_grep "^14 ranks on 7 nodes, sum ok" out &&
    test_json report "[.subjobs[].mpi] | unique | length == 7" && no_process_left
'

test_expect_success MPICH5,MVAPICH 'MVAPICH on UCX is direct, and MPICH on libfabric is carried' '
    build_with mvapich census && build_with mpich5 census && chooses direct ./census-mvapich &&
    chooses carried -genv MPIR_CVAR_CH4_NETMOD ofi ./census-mpich5
'

# Only with conda-forge's MPICH 5 is there a second carrier, Debian's, to give the other site.
test_expect_success MPICH5 'a site with another carrier is sent that of the submit host, once' '
    install_into "$WORK/other" && parts=$WORK/other/gridrun/libexec/gridrun &&
    "$BUILD_DIR/transport/rank/carrier/seal" /usr/lib/*/libmpich.so.12 \
        "$parts/libgridrun-core.so" "$parts/libgridrun-carrier.so" &&
    PATH=$WORK/other/gridrun/sbin:$PATH start_site west && south=$(contact west) &&
    mixed --explain >out && test_grep "the carrier is this host.s MPICH 5" out &&
    for first in true false; do
        run -host "$north" -n 1 "$PWD/census-openmpi" : -host "$south" -n 2 "$PWD/census-mpich" >out &&
            test_grep "^3 ranks on 2 nodes, sum ok" out &&
            test_json report "([.subjobs[].staged_bytes] | add > 1000000) == $first" || return
    done
'

# The site's helpers are told that they have the oldest C library of all.
test_expect_success MPICH5 'a carrier that could not run at a site is not sent there' '
    echo "const char *gnu_get_libc_version(void) { return \"2.2.5\"; }" |
        cc -x c - -shared -fPIC -o old-libc.so &&
    mv "$parts/gridrun-node" "$parts/real-node" &&
    printf "%s\n" "#!/bin/sh" "ASAN_OPTIONS=\$ASAN_OPTIONS:verify_asan_link_order=0 \\" \
        "LD_PRELOAD=$PWD/old-libc.so exec $parts/real-node \"\$@\"" >"$parts/gridrun-node" &&
    chmod +x "$parts/gridrun-node" &&
    test_expect_code 125 mixed --dry-run 2>err &&
    test_grep "needs .* glibc 2\.1[0-9] where site west has .* glibc 2\.2\.5" err &&
    run -hosts "$north,$south" -n 2 sh -c "eval $PWD/census-mpich" >out &&
    test_json report ".mpi == \"direct\""
'

testers=$(echo /usr/lib/*/scalapack)
[ ! -d "$testers/openmpi-tests" ] || test_set_prereq BLACS

test_expect_success BLACS 'gridcheck passes BLACS with Open MPI at one site and MPICH at the other' '
    mkdir -p open/bin open/lib && ln -s /usr/bin/ompi_info open/bin &&
    ln -s /usr/lib/*/libmpi.so.40 open/lib && ln -s "$testers/openmpi-tests/xCbtest" open/bin &&
    sites=(-n 2 -hosts "$north" --setup "PATH=$PWD/open/bin:\$PATH" : --no-inherit -n 2 -hosts "$(contact south)") &&
    gridcheck --json "${sites[@]}" >found.json &&
    test_json found.json ".tester == \"blacs\" and ([.checks[] | select(.layer == \"site-mpi\").detail]
        | (.[0] | test(\"^Open MPI\")) and (.[1] | test(\"^MPICH\")))"
'

. "$SOURCE_DIR/tests/lib/gridcheck.sh"

# sabotaged FAULT LAYER PATTERN: with that fault planted at a site of Open MPI, as "blames".
sabotaged() {
    blames "$2" ".*" "$3" --tester traffic -x "LD_PRELOAD=$WORK/saboteur" -x "SABOTAGE=$1" \
        -n 2 -hosts "$north" --setup "PATH=$PWD/open/bin:\$PATH"
}

test_expect_success BLACS 'gridcheck tells the MPI of a site from the carrier and the translation' '
    build_program saboteur -shared -fPIC -Wl,--as-needed &&
    sabotaged direct vendor-route "site.s own MPI" && results_are fail vendor-route &&
    sabotaged carried translation "in the translation" && results_are fail translation
'

# Open MPI ignores that variable, and the carrier cannot start with it.
test_expect_success BLACS 'and the carrier from the TCP route' '
    sabotaged tcp tcp-route "in the TCP route" && results_are fail tcp-route translation &&
    blames carrier ".*" "in the carrier;" --tester traffic -x MPIR_CVAR_BCAST_INTRA_ALGORITHM=none \
        -n 2 -hosts "$north" --setup "PATH=$PWD/open/bin:\$PATH" &&
    results_are fail carrier carrier translation
'

test_done
