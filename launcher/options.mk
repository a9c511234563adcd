# gridrun's command line. A program links liboptions.a before librsl.a.
noinst_LIBRARIES += liboptions.a
liboptions_a_SOURCES = \
	launcher/describe.c launcher/describe.h \
	launcher/describe_file.c launcher/describe_file.h \
	launcher/describe_mistakes.c launcher/describe_mistakes.h \
	launcher/describe_sites.c launcher/describe_sites.h \
	launcher/options.c launcher/options.h \
	launcher/options_command.h \
	launcher/options_environment.c \
	launcher/options_table.c \
	launcher/options_transfer.c

UNIT_TESTS += launcher/test/options
launcher_test_options_SOURCES = launcher/test/options.c
launcher_test_options_LDADD = liboptions.a libtransport.a $(RSL_TEST_LIBS)

dist_man_MANS += man/gridrun.1
