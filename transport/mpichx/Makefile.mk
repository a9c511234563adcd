# libmpichx, for programs that ask about their topology. The rank library holds the same code under
# the same soname, so under gridrun it stands in for this one, and a staged program needs no copy.
MPICHX_SONAME = libmpichx.so.0
MPICHX_SOURCE_FILES = \
	transport/mpichx/keyvals.c \
	transport/mpichx/sites.c \
	transport/mpichx/sites.h \
	transport/mpichx/split.c

libgridrun_rank_so_SOURCES += $(MPICHX_SOURCE_FILES)
libgridrun_rank_so_LDFLAGS += -Wl,-soname,$(MPICHX_SONAME)

mpichxexecdir = $(libdir)
mpichxexec_PROGRAMS = libmpichx.so.0
libmpichx_so_0_CPPFLAGS = $(libgridrun_rank_so_CPPFLAGS)
libmpichx_so_0_CFLAGS = $(libgridrun_rank_so_CFLAGS)
libmpichx_so_0_LDFLAGS = $(libgridrun_rank_so_LDFLAGS)
libmpichx_so_0_SOURCES = \
	$(MPICHX_SOURCE_FILES) \
	transport/rank/front/entry.c \
	transport/rank/heap.c \
	transport/rank/front/mpi_library.c \
	transport/rank/rank_process.c

include_HEADERS = transport/mpichx/mpichx.h
dist_man_MANS += man/mpichx.3

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = transport/mpichx/mpichx.pc
CLEANFILES += transport/mpichx/mpichx.pc
EXTRA_DIST += transport/mpichx/mpichx.pc.in

# The loader searches /usr by itself, so there programs get no run path.
transport/mpichx/mpichx.pc: transport/mpichx/mpichx.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) transport/mpichx && sed -e 's|[@]prefix@|$(prefix)|' \
		-e 's|[@]libdir@|$(libdir)|' -e 's|[@]includedir@|$(includedir)|' \
		-e 's|dir=$(prefix)/|dir=$${prefix}/|' -e 's|[@]version@|$(VERSION)|' \
		-e "$$(test '$(prefix)' != /usr || echo 's| -Wl,-rpath,[^ ]*||')" $< >$@

install-exec-hook:
	ln -sf $(MPICHX_SONAME) '$(DESTDIR)$(libdir)/libmpichx.so'

uninstall-hook:
	rm -f '$(DESTDIR)$(libdir)/libmpichx.so'
