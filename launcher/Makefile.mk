noinst_LIBRARIES += liblauncher.a
liblauncher_a_SOURCES = \
	launcher/append_mark.c launcher/append_mark.h \
	launcher/appends.c launcher/appends.h \
	launcher/attempt.c launcher/attempt.h \
	launcher/barrier.c launcher/barrier.h \
	launcher/control.c launcher/control.h \
	launcher/coordinator.c launcher/coordinator.h \
	launcher/detach.c launcher/detach.h \
	launcher/downloads.c launcher/downloads.h \
	launcher/explain.c launcher/explain.h \
	launcher/front.c launcher/front.h \
	launcher/job_record.c launcher/job_record.h \
	launcher/local_files.c launcher/local_files.h \
	launcher/local_sites.c launcher/local_sites.h \
	launcher/offers.c launcher/offers.h \
	launcher/outage.c launcher/outage.h \
	launcher/output_copy.c launcher/output_copy.h \
	launcher/planning.c launcher/planning.h \
	launcher/printer.c launcher/printer.h \
	launcher/proxy_advice.c launcher/proxy_advice.h \
	launcher/report.c launcher/report.h \
	launcher/revival.c launcher/revival.h \
	launcher/run.c launcher/run.h \
	launcher/saved_job.c launcher/saved_job.h \
	launcher/site.c launcher/site.h \
	launcher/site_connection.c launcher/site_connection.h \
	launcher/site_context.h \
	launcher/site_output.c launcher/site_output.h \
	launcher/site_watch.c \
	launcher/sites_conf.c launcher/sites_conf.h \
	launcher/sources.c launcher/sources.h \
	launcher/ssh.c launcher/ssh.h \
	launcher/ssh_refusals.c launcher/ssh_refusals.h \
	launcher/status.c launcher/status.h \
	launcher/stdin_feed.c launcher/stdin_feed.h \
	launcher/targets.c launcher/targets.h \
	launcher/traffic_summary.c launcher/traffic_summary.h \
	launcher/uploads.c launcher/uploads.h \
	launcher/widening.c launcher/widening.h \
	launcher/tools/site_client.c launcher/tools/site_client.h \
	launcher/tools/site_verdict.c launcher/tools/site_verdict.h \
	launcher/tools/table.c launcher/tools/table.h \
	launcher/tools/tool.c launcher/tools/tool.h \
	launcher/tools/watch.c launcher/tools/watch.h

LAUNCHER_LIBS = liblauncher.a liboptions.a libtransport.a libgass.a libprotocol.a librsl.a \
	libproxy.a $(COMMON_LIBS)

bin_PROGRAMS += gridrun
gridrun_SOURCES = launcher/gridrun.c
gridrun_LDADD = $(LAUNCHER_LIBS)

bin_PROGRAMS += gridattach
gridattach_SOURCES = launcher/tools/gridattach.c \
	launcher/tools/site_reading.c launcher/tools/site_reading.h
gridattach_LDADD = $(LAUNCHER_LIBS)
dist_man_MANS += man/gridattach.1

bin_PROGRAMS += gridcancel
gridcancel_SOURCES = launcher/tools/gridcancel.c
gridcancel_LDADD = $(LAUNCHER_LIBS)
dist_man_MANS += man/gridcancel.1

bin_PROGRAMS += gridstat
gridstat_SOURCES = launcher/tools/gridstat.c
gridstat_LDADD = $(LAUNCHER_LIBS)
dist_man_MANS += man/gridstat.1

pkglibexec_PROGRAMS += gridrun-askpass
gridrun_askpass_SOURCES = launcher/tools/gridrun-askpass.c
gridrun_askpass_LDADD = libcommon.a

pkglibexec_PROGRAMS += gridrun-renew
gridrun_renew_SOURCES = launcher/tools/gridrun-renew.c
gridrun_renew_LDADD = $(LAUNCHER_LIBS)

bin_PROGRAMS += gridfetch
gridfetch_SOURCES = launcher/tools/gridfetch.c launcher/tools/fetch.c launcher/tools/fetch.h
gridfetch_LDADD = $(LAUNCHER_LIBS)
dist_man_MANS += man/gridfetch.1
