noinst_LIBRARIES += liblauncher.a
liblauncher_a_SOURCES = \
	launcher/barrier.c launcher/barrier.h \
	launcher/coordinator.c launcher/coordinator.h \
	launcher/front.c launcher/front.h \
	launcher/local_sites.c launcher/local_sites.h \
	launcher/planning.c launcher/planning.h \
	launcher/printer.c launcher/printer.h \
	launcher/report.c launcher/report.h \
	launcher/run.c launcher/run.h \
	launcher/site.c launcher/site.h \
	launcher/site_connection.c launcher/site_connection.h \
	launcher/stdin_feed.c launcher/stdin_feed.h \
	launcher/uploads.c launcher/uploads.h

LAUNCHER_LIBS = liblauncher.a liboptions.a libtransport.a libgass.a libprotocol.a librsl.a \
	libproxy.a $(COMMON_LIBS)

bin_PROGRAMS += gridrun
gridrun_SOURCES = launcher/gridrun.c
gridrun_LDADD = $(LAUNCHER_LIBS)
