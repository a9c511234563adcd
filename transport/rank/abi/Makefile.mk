# The front, which is preloaded into carried ranks. Like the rank library, it links libc only and
# stands in for libmpichx.
if WITH_CARRIER
pkglibexec_PROGRAMS += libgridrun-front.so
libgridrun_front_so_CPPFLAGS = $(libgridrun_rank_so_CPPFLAGS)
libgridrun_front_so_CFLAGS = $(libgridrun_rank_so_CFLAGS) -funwind-tables
libgridrun_front_so_LDFLAGS = $(libgridrun_rank_so_LDFLAGS)
libgridrun_front_so_SOURCES = \
	transport/rank/abi/carrier_calls.c transport/rank/abi/carrier_calls.h \
	transport/rank/abi/carrier_library.c transport/rank/abi/carrier_library.h \
	transport/rank/abi/clock.c \
	transport/rank/abi/entries.c \
	transport/rank/abi/function.c transport/rank/abi/function.h \
	transport/rank/abi/program_mpi.c transport/rank/abi/program_mpi.h \
	transport/rank/abi/substitutes.c transport/rank/abi/substitutes.h \
	transport/rank/abi/thunk.c transport/rank/abi/thunk.h \
	transport/rank/abi/vendor_calls.c transport/rank/abi/vendor_calls.h \
	transport/rank/abi/weak_references.c transport/rank/abi/weak_references.h \
	transport/rank/abi/ompi/adapters.c transport/rank/abi/ompi/adapters.h \
	transport/rank/abi/ompi/attributes.c transport/rank/abi/ompi/attributes.h \
	transport/rank/abi/ompi/callbacks.c transport/rank/abi/ompi/callbacks.h \
	transport/rank/abi/ompi/constants.c transport/rank/abi/ompi/constants.h \
	transport/rank/abi/ompi/cxx.c transport/rank/abi/ompi/cxx.h \
	transport/rank/abi/ompi/translate.c transport/rank/abi/ompi/translate.h \
	transport/rank/abi/ompi/values.c transport/rank/abi/ompi/values.h \
	transport/rank/abi/functions.def \
	transport/rank/front/shm_marks.c \
	transport/rank/heap.c \
	transport/rank/rank_process.c \
	transport/rank/site_mpi.c
endif
