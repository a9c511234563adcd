bin_PROGRAMS += gridcheck
gridcheck_SOURCES = \
	launcher/check/blacs.c launcher/check/blacs.h \
	launcher/check/check.c launcher/check/check.h \
	launcher/check/check_command.c launcher/check/check_command.h \
	launcher/check/findings.c launcher/check/findings.h \
	launcher/check/gridcheck.c \
	launcher/check/layer_probes.c launcher/check/layer_probes.h \
	launcher/check/reach.c launcher/check/reach.h \
	launcher/check/tester_runs.c launcher/check/tester_runs.h \
	launcher/check/trial.c launcher/check/trial.h \
	launcher/check/verdict.c launcher/check/verdict.h
gridcheck_LDADD = $(LAUNCHER_LIBS)
dist_man_MANS += man/gridcheck.1

# It may be sent to a site, so it links libc only.
pkglibexec_PROGRAMS += gridrun-tester
gridrun_tester_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)
gridrun_tester_CFLAGS = $(PLAIN_CFLAGS)
gridrun_tester_SOURCES = \
	launcher/check/tester/contract.h \
	launcher/check/tester/gridrun-tester.c \
	launcher/check/tester/library.c launcher/check/tester/library.h \
	launcher/check/tester/measure.c \
	launcher/check/tester/tester.h \
	launcher/check/tester/traffic.c
