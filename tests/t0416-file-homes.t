#!/bin/bash
test_description='MPI-IO keeps its meaning between sites that share no files, under every MPI'
test_time_limit=400
. "$(dirname "$0")/lib/harness.sh"
. "$SOURCE_DIR/tests/lib/mpi.sh"
. "$SOURCE_DIR/tests/lib/faults.sh"

# conda-forge's parallel HDF5, netCDF and PnetCDF, with their MPICH and Python modules.
FORMATS=$SOURCE_DIR/build-formats
[ ! -x "$FORMATS/bin/ncmpidump" ] || test_set_prereq FORMATS

use_loopback_for_mpis

# apart MODE COMMAND...: two ranks at each of two sites, which work in the folders a and b.
apart() {
    rm -rf a b && mkdir a b &&
        run_cases --local=2 --mpi "$1" -n 2 -wdir "$PWD/a" "${@:2}" : -n 2 -wdir "$PWD/b" "${@:2}" &&
        rmdir b
}

for way in mpich:direct mpich5:direct openmpi:carried; do
    mpi=${way%:*}
    test_expect_success "${mpi^^}" "every kind of access works under $mpi, ${way#*:}" '
        build_with $mpi files && apart ${way#*:} "$PWD/files-$mpi" &&
        passed long_blocks scattered views a_message_orders_writes shared_pointer atomic_mode sizes \
            collective_calls_keep_their_order deleting a_name_keeps_its_home the_home_may_compute \
            small_writes_do_not_wait a_moved_link_leads_to_another_file &&
        rmdir a && apart ${way#*:} "$PWD/files-$mpi" threads && passed threads
    '
done

for way in mvapich:direct mpich3:carried openmpi5:carried impi:carried; do
    mpi=${way%:*}
    test_expect_success "${mpi^^}" "views and the shared pointer work under $mpi, ${way#*:}" '
        build_with $mpi files && apart ${way#*:} "$PWD/files-$mpi" views shared_pointer &&
        passed views shared_pointer && rmdir a
    '
done

# dump FOLDER: the content of the files there. Their bytes differ in times and in unused places.
dump() (
    cd "$1" && "$FORMATS/bin/h5dump" c.h5 py.h5 && cat c.cdf py.cdf &&
        "$FORMATS/bin/ncdump" c.nc && "$FORMATS/bin/ncdump" py.nc
)

test_expect_success FORMATS 'HDF5, netCDF-4 and PnetCDF make the files that they make under mpiexec' '
    program=$(compile_cached gcc "$SOURCE_DIR/tests/programs/formats.c" -I"$FORMATS/include" \
        -L"$FORMATS/lib" -Wl,-rpath,"$FORMATS/lib" -lnetcdf -lpnetcdf -lhdf5 -lmpi) &&
    python=("$FORMATS/bin/python" -W ignore "$SOURCE_DIR/tests/programs/formats.py" create update) &&
    apart direct "$program" && passed create update check && mv a from-c &&
    apart carried "${python[@]}" check && passed create update check && mv from-c/* a &&
    mkdir reference && "$FORMATS/bin/mpiexec" -wdir reference -n 4 "$program" create update &&
    "$FORMATS/bin/mpiexec" -wdir reference -n 4 "${python[@]}" &&
    dump reference >expected && dump a >actual && cmp expected actual
'

test_expect_success ROOT 'two sites start, whose nodes share no files either' '
    lab_start 2 2 2 nat && lab_start_site s0 self ssh && lab_start_site s1 self ssh &&
    build_program files
'

test_expect_success ROOT 'resets lose nothing' '
    background exec_on user $LAB_ACCOUNT gridrun --timeout 120 -hosts s0:2,s1:2 -n 4 -wdir /tmp \
        ./files sizes long_blocks scattered shared_pointer atomic_mode >cases 2>err && job=$! &&
    WAIT_LIMIT=60 wait_until has_lines 1 cases &&
    for ((turn = 0; turn < 12; turn++)); do
        is_gone $job || { lab_reset s$((turn % 2)) && sleep 0.2; }
    done >resets && has_lines 2 resets &&
    WAIT_LIMIT=120 test_exits $job 0 && passed long_blocks scattered shared_pointer atomic_mode
'

test_done
