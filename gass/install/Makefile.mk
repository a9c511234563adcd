# What it takes to put gridrun on a host that lacks it.
libgass_a_SOURCES += \
	gass/install/installer.c gass/install/installer.h \
	gass/install/runtime.c gass/install/runtime.h \
	gass/install/software.c gass/install/software.h
EXTRA_DIST += gass/install/pack.sh gass/install/unpack.sh
gass/install/installer.$(OBJEXT): gass/install/unpack.sh

pkglibexec_PROGRAMS += gridrun-start
gridrun_start_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)
gridrun_start_CFLAGS = $(PLAIN_CFLAGS)
gridrun_start_SOURCES = gass/install/gridrun-start.c

pkglibexec_SCRIPTS = gridrun-pack
gridrun-pack: gass/install/pack.sh Makefile
	$(AM_V_GEN)sed 's|[@]VERSION@|$(VERSION)|' $(srcdir)/gass/install/pack.sh >$@ && chmod +x $@

runtimeexecdir = $(pkglibexecdir)
runtimeexec_DATA = runtime.sha256
RUNTIME_PARTS = $(pkglibexec_PROGRAMS) $(pkglibexec_SCRIPTS) $(carrierexec_DATA)
runtime.sha256: $(RUNTIME_PARTS)
	$(AM_V_GEN)sha256sum $(RUNTIME_PARTS) >$@

CLEANFILES += $(pkglibexec_SCRIPTS) $(runtimeexec_DATA)
