noinst_LIBRARIES += librsl.a
librsl_a_SOURCES = \
	rsl/contact.c rsl/contact.h \
	rsl/job.c rsl/job.h \
	rsl/job_json.c \
	rsl/members.h \
	rsl/template.c rsl/template.h
