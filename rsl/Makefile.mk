noinst_LIBRARIES += librsl.a
librsl_a_SOURCES = \
	rsl/attributes.c rsl/attributes.h \
	rsl/contact.c rsl/contact.h \
	rsl/draft.c rsl/draft.h \
	rsl/job.c rsl/job.h \
	rsl/job_json.c \
	rsl/limit.c rsl/limit.h \
	rsl/location.c rsl/location.h \
	rsl/machines.c rsl/machines.h \
	rsl/members.h \
	rsl/nearest.c rsl/nearest.h \
	rsl/relation.c \
	rsl/request.c rsl/request.h \
	rsl/request_write.c \
	rsl/source.c rsl/source.h \
	rsl/template.c rsl/template.h \
	rsl/tree.c rsl/tree.h \
	rsl/variables.c rsl/variables.h
