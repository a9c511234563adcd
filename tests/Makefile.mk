check_PROGRAMS += $(UNIT_TESTS)

# SCRIPT_TESTS, from configure.ac, finds the scripts by pattern.
TESTS = $(UNIT_TESTS) $(SCRIPT_TESTS)

# Both kinds speak TAP, so that each case is counted and reported.
TEST_EXTENSIONS = .t
TAP_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_DRIVER = $(TAP_DRIVER)
LOG_COMPILER = bash $(srcdir)/tests/lib/run-unit
T_LOG_DRIVER = $(TAP_DRIVER)
T_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = export GRIDRUN_TEST_LOG=1 \
	GRIDRUN_BUILD='$(abs_builddir)' GRIDRUN_SHARED="$${GRIDRUN_SHARED:-$(abs_srcdir)/../shared}";

EXTRA_DIST += $(SCRIPT_TESTS) tests/lab tests/lib tests/programs
EXTRA_DIST += .clang-format .clang-tidy .shellcheckrc bench docs examples scripts

clean-local:
	rm -rf tests/cache

# For scripts/lint, which runs in the source folder.
.PHONY: lint-flags
lint-flags:
	@printf '%s\n' -std=c23 -I. -Itransport/mpichx $(DEFS) $(AM_CPPFLAGS) $(UCX_CFLAGS) $(MPICH_CFLAGS) $(XML_CFLAGS) \
		$(CURL_CFLAGS) $(PAM_CFLAGS) $(PMIX_CFLAGS)
