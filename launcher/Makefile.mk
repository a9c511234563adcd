noinst_LIBRARIES += liblauncher.a
liblauncher_a_SOURCES = \
	launcher/coordinator/attempt.c launcher/coordinator/attempt.h \
	launcher/coordinator/barrier.c launcher/coordinator/barrier.h \
	launcher/coordinator/coordinator.c launcher/coordinator/coordinator.h \
	launcher/coordinator/detach.c launcher/coordinator/detach.h \
	launcher/coordinator/explain.c launcher/coordinator/explain.h \
	launcher/coordinator/local_sites.c launcher/coordinator/local_sites.h \
	launcher/coordinator/outage.c launcher/coordinator/outage.h \
	launcher/coordinator/planning.c launcher/coordinator/planning.h \
	launcher/coordinator/recover.c launcher/coordinator/recover.h \
	launcher/coordinator/report.c launcher/coordinator/report.h \
	launcher/coordinator/retry.c launcher/coordinator/retry.h \
	launcher/coordinator/signals_and_cancel.c launcher/coordinator/signals_and_cancel.h \
	launcher/coordinator/status.c launcher/coordinator/status.h \
	launcher/coordinator/traffic_summary.c launcher/coordinator/traffic_summary.h \
	launcher/front/front_end.c launcher/front/front_end.h \
	launcher/front/prune.c launcher/front/prune.h \
	launcher/output/append_mark.c launcher/output/append_mark.h \
	launcher/output/appends.c launcher/output/appends.h \
	launcher/output/output_copy.c launcher/output/output_copy.h \
	launcher/output/printer.c launcher/output/printer.h \
	launcher/output/site_output.c launcher/output/site_output.h \
	launcher/record/job_lookup.c launcher/record/job_lookup.h \
	launcher/record/job_record.c launcher/record/job_record.h \
	launcher/record/receipts.c launcher/record/receipts.h \
	launcher/record/repeat_job.c launcher/record/repeat_job.h \
	launcher/record/saved_job.c launcher/record/saved_job.h \
	launcher/run/front_link.c launcher/run/front_link.h \
	launcher/run/run.c launcher/run/run.h \
	launcher/site/proxy_advice.c launcher/site/proxy_advice.h \
	launcher/site/sign_on.c launcher/site/sign_on.h \
	launcher/site/site.c launcher/site/site.h \
	launcher/site/site_connection.c launcher/site/site_connection.h \
	launcher/site/sites_conf.c launcher/site/sites_conf.h \
	launcher/site/ssh_login.c launcher/site/ssh_login.h \
	launcher/site/ssh_refusals.c launcher/site/ssh_refusals.h \
	launcher/site/stdin_feed.c launcher/site/stdin_feed.h \
	launcher/site/stripe_dial.c launcher/site/stripe_dial.h \
	launcher/staging/checkpoints.c launcher/staging/checkpoints.h \
	launcher/staging/downloads.c launcher/staging/downloads.h \
	launcher/staging/input_survey.c launcher/staging/input_survey.h \
	launcher/staging/local_files.c launcher/staging/local_files.h \
	launcher/staging/offers.c launcher/staging/offers.h \
	launcher/staging/sources.c launcher/staging/sources.h \
	launcher/staging/targets.c launcher/staging/targets.h \
	launcher/staging/uploads.c launcher/staging/uploads.h \
	launcher/tools/follow_job.c launcher/tools/follow_job.h \
	launcher/tools/job_table.c launcher/tools/job_table.h \
	launcher/tools/site_client.c launcher/tools/site_client.h \
	launcher/tools/site_verdict.c launcher/tools/site_verdict.h \
	launcher/tools/table.c launcher/tools/table.h \
	launcher/tools/tool.c launcher/tools/tool.h

LAUNCHER_LIBS = liblauncher.a liboptions.a libtransport.a libgass.a libprotocol.a librsl.a \
	libproxy.a $(COMMON_LIBS)

bin_PROGRAMS += gridrun
gridrun_SOURCES = launcher/front/gridrun.c
gridrun_LDADD = $(LAUNCHER_LIBS)

bin_PROGRAMS += gridattach
gridattach_SOURCES = launcher/tools/gridattach.c \
	launcher/tools/site_reading.c launcher/tools/site_reading.h \
	launcher/tools/tail.c launcher/tools/tail.h
gridattach_LDADD = $(LAUNCHER_LIBS)
dist_man_MANS += man/gridattach.1

bin_PROGRAMS += gridcancel
gridcancel_SOURCES = launcher/tools/gridcancel.c
gridcancel_LDADD = $(LAUNCHER_LIBS)
dist_man_MANS += man/gridcancel.1

bin_PROGRAMS += gridclean
gridclean_SOURCES = launcher/tools/gridclean.c
gridclean_LDADD = $(LAUNCHER_LIBS)
dist_man_MANS += man/gridclean.1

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
