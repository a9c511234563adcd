#include "gram/node_protocol.h"

SCHEMA(node_config, FIELD(node_config, version), FIELD(node_config, job), FIELD(node_config, key),
       FIELD(node_config, node), OPTIONAL(node_config, node_variable), FIELD(node_config, lease),
       FIELD(node_config, run_folder), OPTIONAL(node_config, temporary_folder),
       FIELD(node_config, scheduled), FIELD(node_config, local), FIELD(node_config, port),
       OPTIONAL(node_config, head), OPTIONAL(node_config, head_variable),
       FIELD(node_config, environment));
static SCHEMA(node_file, FIELD(node_file, index), FIELD(node_file, role), FIELD(node_file, path),
              OPTIONAL(node_file, marker), OPTIONAL(node_file, filter),
              OPTIONAL(node_file, is_checkpoint));
SCHEMA(node_program, FIELD(node_program, subjob), FIELD(node_program, appnum),
       FIELD(node_program, cpus_per_rank), OPTIONAL(node_program, gpus),
       OPTIONAL(node_program, memory), OPTIONAL(node_program, cpu_time),
       OPTIONAL(node_program, executable), FIELD(node_program, directory),
       OPTIONAL(node_program, setup), OPTIONAL(node_program, bind_to),
       OPTIONAL(node_program, own_folder), OPTIONAL(node_program, scratch),
       OPTIONAL(node_program, input), FIELD(node_program, directory_first),
       FIELD(node_program, stage_libraries), FIELD(node_program, arguments),
       FIELD(node_program, environment), FIELD(node_program, library_path),
       ARRAY(node_program, files, file_count, node_file));
static TUPLE(slot_run, FIELD(slot_run, subjob), FIELD(slot_run, first_slot),
             FIELD(slot_run, count));
SCHEMA(node_prepare, FIELD(node_prepare, job_id), TEXT(node_prepare, site),
       FIELD(node_prepare, site_index), OPTIONAL(node_prepare, attempt),
       OPTIONAL(node_prepare, warning), OPTIONAL(node_prepare, respite),
       OPTIONAL(node_prepare, grace), FIELD(node_prepare, delegates), FIELD(node_prepare, routes),
       FIELD(node_prepare, route_tcp), FIELD(node_prepare, native_collectives),
       OPTIONAL(node_prepare, must_carry), OPTIONAL(node_prepare, inspects_mpi),
       FIELD(node_prepare, stamp), FIELD(node_prepare, environment),
       ARRAY(node_prepare, programs, program_count, node_program),
       ARRAY(node_prepare, runs, run_count, slot_run));
static TUPLE(site_run, FIELD(site_run, site), FIELD(site_run, count), FIELD(site_run, lan));
SCHEMA(world_layout, FIELD(world_layout, first), FIELD(world_layout, size),
       FIELD(world_layout, routed), OPTIONAL(world_layout, mapping),
       ARRAY(world_layout, sites, run_count, site_run), FIELD(world_layout, mode),
       OPTIONAL(world_layout, site_mapping));
static TUPLE(run_start, FIELD(run_start, included), FIELD(run_start, first_rank),
             FIELD(run_start, world));
SCHEMA(node_start, OPTIONAL(node_start, proxy), FIELD(node_start, stdin_rank),
       ARRAY(node_start, runs, run_count, run_start),
       ARRAY(node_start, worlds, world_count, world_layout), OPTIONAL(node_start, carrier));
SCHEMA(node_mode, FIELD(node_mode, world), FIELD(node_mode, carried));
SCHEMA(node_proxy, FIELD(node_proxy, proxy));
SCHEMA(node_signal, FIELD(node_signal, number), OPTIONAL(node_signal, is_warning));
SCHEMA(node_stop, FIELD(node_stop, number), FIELD(node_stop, grace), OPTIONAL(node_stop, respite));
static SCHEMA(node_problem, FIELD(node_problem, subjob), FIELD(node_problem, code),
              TEXT(node_problem, message));
SCHEMA(node_ready, TEXT(node_ready, host), ARRAY(node_ready, problems, problem_count, node_problem),
       FIELD(node_ready, mpis), ARRAY(node_ready, outputs, output_count, index),
       OPTIONAL_ARRAY(node_ready, libraries, library_count, subjob_mpi),
       OPTIONAL_ARRAY(node_ready, carriers, carrier_count, node_carrier));
SCHEMA(node_library, FIELD(node_library, subjob), TEXT(node_library, name));
SCHEMA(node_note, TEXT(node_note, message));
SCHEMA(node_beat, OPTIONAL(node_beat, finished), OPTIONAL(node_beat, wan_rate));
SCHEMA(node_fence, FIELD(node_fence, world), FIELD(node_fence, puts), FIELD(node_fence, complete),
       OPTIONAL(node_fence, last), OPTIONAL(node_fence, round_trip), OPTIONAL(node_fence, at_site));
SCHEMA(node_turn, FIELD(node_turn, keep));
