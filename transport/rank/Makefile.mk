# The library that is preloaded into ranks. It links libc only, and is a "program" so that the
# build needs no libtool.
pkglibexec_PROGRAMS += libgridrun-rank.so
libgridrun_rank_so_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(UCX_CFLAGS) $(MPICH_CFLAGS)
libgridrun_rank_so_CFLAGS = $(PLAIN_CFLAGS) -fPIC -fvisibility=hidden
libgridrun_rank_so_LDFLAGS = $(AM_LDFLAGS) -shared -Wl,-z,defs
libgridrun_rank_so_SOURCES = \
	transport/rank/process.c \
	transport/rank/process.h
