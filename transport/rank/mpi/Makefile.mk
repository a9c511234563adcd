# The MPI level of the rank library: checks at the start of MPI, and the collectives.
libgridrun_rank_so_SOURCES += \
	transport/rank/mpi/bisection.c \
	transport/rank/mpi/bisection.h \
	transport/rank/mpi/broadcast.c \
	transport/rank/mpi/call.c \
	transport/rank/mpi/call.h \
	transport/rank/mpi/cargo.c \
	transport/rank/mpi/cargo.h \
	transport/rank/mpi/cartesian.c \
	transport/rank/mpi/channel.c \
	transport/rank/mpi/channel.h \
	transport/rank/mpi/collective.c \
	transport/rank/mpi/collective.h \
	transport/rank/mpi/cost.c \
	transport/rank/mpi/cost.h \
	transport/rank/mpi/data.c \
	transport/rank/mpi/data.h \
	transport/rank/mpi/digest.c \
	transport/rank/mpi/digest.h \
	transport/rank/mpi/dynamic.c \
	transport/rank/mpi/entry.c \
	transport/rank/mpi/entry.h \
	transport/rank/mpi/file.c \
	transport/rank/mpi/grid.c \
	transport/rank/mpi/grid.h \
	transport/rank/mpi/heap.c \
	transport/rank/mpi/heap.h \
	transport/rank/mpi/library.c \
	transport/rank/mpi/library.h \
	transport/rank/mpi/mark.h \
	transport/rank/mpi/operations.h \
	transport/rank/mpi/pattern.c \
	transport/rank/mpi/pattern.h \
	transport/rank/mpi/personal.c \
	transport/rank/mpi/pipeline.c \
	transport/rank/mpi/pipeline.h \
	transport/rank/mpi/placement.c \
	transport/rank/mpi/placement.h \
	transport/rank/mpi/reduce.c \
	transport/rank/mpi/relay.c \
	transport/rank/mpi/relay.h \
	transport/rank/mpi/scratch.c \
	transport/rank/mpi/scratch.h \
	transport/rank/mpi/sharing.c \
	transport/rank/mpi/sharing.h \
	transport/rank/mpi/signatures.h \
	transport/rank/mpi/startup.c \
	transport/rank/mpi/team.c \
	transport/rank/mpi/team.h \
	transport/rank/mpi/topology.c \
	transport/rank/mpi/topology.h \
	transport/rank/mpi/window.c

UNIT_TESTS += transport/rank/mpi/test/cost
transport_rank_mpi_test_cost_SOURCES = transport/rank/mpi/test/cost.c transport/rank/mpi/cost.c
transport_rank_mpi_test_cost_LDADD = $(CMOCKA_LIBS)

UNIT_TESTS += transport/rank/mpi/test/placement
transport_rank_mpi_test_placement_SOURCES = \
	transport/rank/process.c \
	transport/rank/mpi/bisection.c \
	transport/rank/mpi/grid.c \
	transport/rank/mpi/heap.c \
	transport/rank/mpi/placement.c \
	transport/rank/mpi/test/placement.c
transport_rank_mpi_test_placement_LDADD = $(CMOCKA_LIBS)
