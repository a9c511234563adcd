noinst_LIBRARIES += librsl.a
librsl_a_SOURCES = \
	rsl/attributes.c rsl/attributes.h \
	rsl/batch_job.c rsl/batch_job.h \
	rsl/contact.c rsl/contact.h \
	rsl/draft.c rsl/draft.h \
	rsl/job.c rsl/job.h \
	rsl/job_json.c \
	rsl/limit.c rsl/limit.h \
	rsl/location.c rsl/location.h \
	rsl/machines.c rsl/machines.h \
	rsl/members.h \
	rsl/nearest.c rsl/nearest.h \
	rsl/node_range.c rsl/node_range.h \
	rsl/relation.c \
	rsl/request.c rsl/request.h \
	rsl/request_write.c \
	rsl/source.c rsl/source.h \
	rsl/template.c rsl/template.h \
	rsl/tree.c rsl/tree.h \
	rsl/variables.c rsl/variables.h

if WITH_XML
noinst_LIBRARIES += librslxml.a
pkglibexec_PROGRAMS += gridrun-xml
UNIT_TESTS += rsl/test/xml
endif
librslxml_a_SOURCES = \
	rsl/xml/document.c rsl/xml/document.h \
	rsl/xml/gt4.c \
	rsl/xml/jsdl.c \
	rsl/xml/jsdl_amounts.c rsl/xml/jsdl_amounts.h \
	rsl/xml/translate.c rsl/xml/translate.h
librslxml_a_CPPFLAGS = $(AM_CPPFLAGS) $(XML_CFLAGS)

gridrun_xml_SOURCES = rsl/xml/main.c
gridrun_xml_LDADD = librslxml.a librsl.a $(COMMON_LIBS) $(XML_LIBS)

UNIT_TESTS += \
	rsl/test/batch_job \
	rsl/test/contact \
	rsl/test/job_json \
	rsl/test/machines \
	rsl/test/request \
	rsl/test/round_trip \
	rsl/test/template
EXTRA_DIST += common/test/unit.h
RSL_TEST_LIBS = librsl.a $(COMMON_LIBS) $(CMOCKA_LIBS)
rsl_test_batch_job_SOURCES = rsl/test/batch_job.c
rsl_test_batch_job_LDADD = $(RSL_TEST_LIBS)
rsl_test_contact_SOURCES = rsl/test/contact.c
rsl_test_contact_LDADD = $(RSL_TEST_LIBS)
rsl_test_job_json_SOURCES = rsl/test/job_json.c
rsl_test_job_json_LDADD = $(RSL_TEST_LIBS)
rsl_test_machines_SOURCES = rsl/test/machines.c
rsl_test_machines_LDADD = $(RSL_TEST_LIBS)
rsl_test_request_SOURCES = rsl/test/request.c
rsl_test_request_LDADD = $(RSL_TEST_LIBS)
rsl_test_round_trip_SOURCES = rsl/test/round_trip.c
rsl_test_round_trip_LDADD = $(RSL_TEST_LIBS)
rsl_test_template_SOURCES = rsl/test/template.c
rsl_test_template_LDADD = $(RSL_TEST_LIBS)
rsl_test_xml_SOURCES = rsl/test/xml.c
rsl_test_xml_CPPFLAGS = $(AM_CPPFLAGS) $(XML_CFLAGS)
rsl_test_xml_LDADD = librslxml.a $(RSL_TEST_LIBS) $(XML_LIBS)

dist_man_MANS += man/gridrun-rsl.5
