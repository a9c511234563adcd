# The library that is preloaded into ranks. It links libc only, and is a "program" so that the
# build needs no libtool.
pkglibexec_PROGRAMS += libgridrun-rank.so
libgridrun_rank_so_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(UCX_CFLAGS) $(MPICH_CFLAGS)
libgridrun_rank_so_CFLAGS = $(PLAIN_CFLAGS) -fPIC -fvisibility=hidden
libgridrun_rank_so_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,-z,defs
libgridrun_rank_so_SOURCES = \
	transport/rank/arrival.c \
	transport/rank/arrival.h \
	transport/rank/buffer.c \
	transport/rank/buffer.h \
	transport/rank/calls.c \
	transport/rank/context.c \
	transport/rank/context.h \
	transport/rank/device.c \
	transport/rank/device.h \
	transport/rank/endpoint.c \
	transport/rank/endpoint.h \
	transport/rank/finalize.c \
	transport/rank/finalize.h \
	transport/rank/gateway.c \
	transport/rank/gateway.h \
	transport/rank/inbound.c \
	transport/rank/inbound.h \
	transport/rank/leftovers.c \
	transport/rank/leftovers.h \
	transport/rank/match.c \
	transport/rank/match.h \
	transport/rank/outbound.c \
	transport/rank/outbound.h \
	transport/rank/pace.c \
	transport/rank/pace.h \
	transport/rank/pmi.c \
	transport/rank/pmi.h \
	transport/rank/process.c \
	transport/rank/process.h \
	transport/rank/real.c \
	transport/rank/real.h \
	transport/rank/request.c \
	transport/rank/request.h \
	transport/rank/rma.c \
	transport/rank/send.c \
	transport/rank/wakeup.c \
	transport/rank/wakeup.h \
	transport/rank/wire.h \
	transport/rank/worker.c \
	transport/rank/worker.h
