# gridrun's command line. A program links liboptions.a before librsl.a.
noinst_LIBRARIES += liboptions.a
liboptions_a_SOURCES = \
	launcher/cli/describe.c launcher/cli/describe.h \
	launcher/cli/describe_file.c launcher/cli/describe_file.h \
	launcher/cli/describe_here.c launcher/cli/describe_here.h \
	launcher/cli/describe_long_run.c launcher/cli/describe_long_run.h \
	launcher/cli/describe_mistakes.c launcher/cli/describe_mistakes.h \
	launcher/cli/describe_sites.c launcher/cli/describe_sites.h \
	launcher/cli/describe_sync.c launcher/cli/describe_sync.h \
	launcher/cli/options.c launcher/cli/options.h \
	launcher/cli/options_again.c \
	launcher/cli/options_command.h \
	launcher/cli/options_environment.c \
	launcher/cli/options_foreign.c \
	launcher/cli/options_table.c \
	launcher/cli/options_transfer.c

UNIT_TESTS += launcher/test/options
launcher_test_options_SOURCES = launcher/test/options.c
launcher_test_options_LDADD = liboptions.a libgass.a libtransport.a $(RSL_TEST_LIBS)

dist_man_MANS += man/gridrun.1
