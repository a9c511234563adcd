# The library that is preloaded into ranks. It links libc only, and is a "program" so that the
# build needs no libtool.
pkglibexec_PROGRAMS += libgridrun-rank.so
libgridrun_rank_so_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(UCX_CFLAGS) $(MPICH_CFLAGS)
libgridrun_rank_so_CFLAGS = $(PLAIN_CFLAGS) -fPIC -fvisibility=hidden
libgridrun_rank_so_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,-z,defs
libgridrun_rank_so_SOURCES = \
	transport/rank/cartesian/bisection.c transport/rank/cartesian/bisection.h \
	transport/rank/cartesian/cartesian.c \
	transport/rank/cartesian/grid.c transport/rank/cartesian/grid.h \
	transport/rank/cartesian/grid_placement.c transport/rank/cartesian/grid_placement.h \
	transport/rank/collectives/alltoall.c \
	transport/rank/collectives/broadcast.c \
	transport/rank/collectives/collective.c transport/rank/collectives/collective.h \
	transport/rank/collectives/collective_call.c transport/rank/collectives/collective_call.h \
	transport/rank/collectives/contribution.c transport/rank/collectives/contribution.h \
	transport/rank/collectives/cost.c transport/rank/collectives/cost.h \
	transport/rank/collectives/data.c transport/rank/collectives/data.h \
	transport/rank/collectives/operations.h \
	transport/rank/collectives/pattern.c transport/rank/collectives/pattern.h \
	transport/rank/collectives/pipeline.c transport/rank/collectives/pipeline.h \
	transport/rank/collectives/private_comm.c transport/rank/collectives/private_comm.h \
	transport/rank/collectives/reduce.c \
	transport/rank/collectives/relay.c transport/rank/collectives/relay.h \
	transport/rank/collectives/scratch.c transport/rank/collectives/scratch.h \
	transport/rank/collectives/signatures.h \
	transport/rank/collectives/site_map.c transport/rank/collectives/site_map.h \
	transport/rank/collectives/team.c transport/rank/collectives/team.h \
	transport/rank/collectives/wan_rate.c transport/rank/collectives/wan_rate.h \
	transport/rank/core/arrival.c transport/rank/core/arrival.h \
	transport/rank/core/buffer.c transport/rank/core/buffer.h \
	transport/rank/core/gateway_socket.c transport/rank/core/gateway_socket.h \
	transport/rank/core/inbound.c transport/rank/core/inbound.h \
	transport/rank/core/match.c transport/rank/core/match.h \
	transport/rank/core/outbound.c transport/rank/core/outbound.h \
	transport/rank/core/parcel.c transport/rank/core/parcel.h \
	transport/rank/core/rank_request.c transport/rank/core/rank_request.h \
	transport/rank/core/vendor.h \
	transport/rank/core/wire_header.h \
	transport/rank/files/file_calls.c transport/rank/files/file_calls.h \
	transport/rank/files/file_digest.c transport/rank/files/file_digest.h \
	transport/rank/files/file_message.h \
	transport/rank/files/file_open.c \
	transport/rank/files/file_runs.c transport/rank/files/file_runs.h \
	transport/rank/files/file_server.c transport/rank/files/file_server.h \
	transport/rank/files/file_sharing.c transport/rank/files/file_sharing.h \
	transport/rank/files/redirect.c transport/rank/files/redirect.h \
	transport/rank/files/releasing_calls.c \
	transport/rank/files/remote_file.c transport/rank/files/remote_file.h \
	transport/rank/files/romio.c transport/rank/files/romio.h \
	transport/rank/files/stand_in.c transport/rank/files/stand_in.h \
	transport/rank/front/dist_graph.c \
	transport/rank/front/dynamic.c \
	transport/rank/front/entry.c transport/rank/front/entry.h \
	transport/rank/front/finalize.c transport/rank/front/finalize.h \
	transport/rank/front/mpi_library.c transport/rank/front/mpi_library.h \
	transport/rank/front/shm_marks.c transport/rank/front/shm_marks.h \
	transport/rank/front/startup.c \
	transport/rank/front/waits.c \
	transport/rank/front/window.c \
	transport/rank/words.h \
	transport/rank/gpu_memory.c transport/rank/gpu_memory.h \
	transport/rank/heap.c transport/rank/heap.h \
	transport/rank/pmi_client.c transport/rank/pmi_client.h \
	transport/rank/rank_process.c transport/rank/rank_process.h \
	transport/rank/site_mpi.c transport/rank/site_mpi.h \
	transport/rank/ucx/datatype.c transport/rank/ucx/datatype.h \
	transport/rank/ucx/endpoint.c transport/rank/ucx/endpoint.h \
	transport/rank/ucx/mpi_context.c transport/rank/ucx/mpi_context.h \
	transport/rank/ucx/operation.c transport/rank/ucx/operation.h \
	transport/rank/ucx/pace.c transport/rank/ucx/pace.h \
	transport/rank/ucx/private_tag.h \
	transport/rank/ucx/receive.c \
	transport/rank/ucx/rma.c \
	transport/rank/ucx/send.c \
	transport/rank/ucx/ucx_symbols.c transport/rank/ucx/ucx_symbols.h \
	transport/rank/ucx/wakeup.c transport/rank/ucx/wakeup.h \
	transport/rank/ucx/worker.c transport/rank/ucx/worker.h

UNIT_TESTS += transport/rank/test/cost
transport_rank_test_cost_SOURCES = transport/rank/test/cost.c transport/rank/collectives/cost.c
transport_rank_test_cost_LDADD = $(CMOCKA_LIBS)

UNIT_TESTS += transport/rank/test/grid_placement
transport_rank_test_grid_placement_SOURCES = \
	transport/rank/cartesian/bisection.c \
	transport/rank/cartesian/grid.c \
	transport/rank/cartesian/grid_placement.c \
	transport/rank/heap.c \
	transport/rank/rank_process.c \
	transport/rank/test/grid_placement.c
transport_rank_test_grid_placement_LDADD = $(CMOCKA_LIBS)

UNIT_TESTS += transport/rank/test/file_server
transport_rank_test_file_server_SOURCES = \
	transport/rank/files/file_runs.c \
	transport/rank/files/file_server.c \
	transport/rank/heap.c \
	transport/rank/test/file_server.c
transport_rank_test_file_server_LDADD = $(CMOCKA_LIBS)

UNIT_TESTS += transport/rank/test/core
transport_rank_test_core_SOURCES = \
	transport/rank/core/arrival.c \
	transport/rank/core/buffer.c \
	transport/rank/core/gateway_socket.c \
	transport/rank/core/inbound.c \
	transport/rank/core/match.c \
	transport/rank/core/outbound.c \
	transport/rank/core/parcel.c \
	transport/rank/core/rank_request.c \
	transport/rank/test/core.c
transport_rank_test_core_LDADD = $(CMOCKA_LIBS)
