noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
	common/io/address.c common/io/address.h \
	common/io/channel.c common/io/channel.h \
	common/io/dial.c common/io/dial.h \
	common/io/frame.c common/io/frame.h \
	common/io/http.c common/io/http.h \
	common/io/local_socket.c common/io/local_socket.h \
	common/io/loop.c common/io/loop.h \
	common/io/pacer.c common/io/pacer.h \
	common/io/rest.c common/io/rest.h \
	common/io/socket_channel.c common/io/socket_channel.h \
	common/io/splice.c common/io/splice.h \
	common/io/stripe.c common/io/stripe.h \
	common/io/tcp.c common/io/tcp.h \
	common/io/time_slice.h \
	common/io/tls_groups.h \
	common/io/tls_records.c common/io/tls_records.h \
	common/io/trunk.c common/io/trunk.h \
	common/io/worker_thread.c common/io/worker_thread.h \
	common/util/backoff.c common/util/backoff.h \
	common/util/default_config.h \
	common/util/digest.c common/util/digest.h \
	common/util/error.c common/util/error.h \
	common/util/file.c common/util/file.h \
	common/util/hex.c common/util/hex.h \
	common/util/ini_file.c common/util/ini_file.h \
	common/util/job_name.h \
	common/util/json.c common/util/json.h \
	common/util/log.c common/util/log.h \
	common/util/memory.c common/util/memory.h \
	common/util/option_table.c common/util/option_table.h \
	common/util/own_program.c common/util/own_program.h \
	common/util/owner.c common/util/owner.h \
	common/util/process.c common/util/process.h \
	common/util/schema.c common/util/schema.h \
	common/util/strv.c common/util/strv.h \
	common/util/subprocess.c common/util/subprocess.h \
	common/util/terminal.c common/util/terminal.h \
	common/util/text.h \
	common/util/zstd_library.c common/util/zstd_library.h \
	common/util/units.c common/util/units.h

UNIT_TESTS += common/test/pacer
common_test_pacer_SOURCES = common/test/pacer.c
common_test_pacer_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += common/test/stripe
common_test_stripe_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += common/test/ini_file
common_test_ini_file_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += common/test/owner
common_test_owner_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += common/test/schema
common_test_schema_SOURCES = common/test/schema.c
common_test_schema_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += common/test/units
common_test_units_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)
