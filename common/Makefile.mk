noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
	common/address.c common/address.h \
	common/braid.c common/braid.h \
	common/channel.c common/channel.h \
	common/dial.c common/dial.h \
	common/error.c common/error.h \
	common/file.c common/file.h \
	common/frame.c common/frame.h \
	common/hex.c common/hex.h \
	common/http.c common/http.h \
	common/ini_file.c common/ini_file.h \
	common/job_name.h \
	common/json.c common/json.h \
	common/local_socket.c common/local_socket.h \
	common/log.c common/log.h \
	common/loop.c common/loop.h \
	common/memory.c common/memory.h \
	common/owner.c common/owner.h \
	common/process.c common/process.h \
	common/records.c common/records.h \
	common/rest.c common/rest.h \
	common/schema.c common/schema.h \
	common/splice.c common/splice.h \
	common/tcp.c common/tcp.h \
	common/terminal.c common/terminal.h \
	common/tls_groups.h \
	common/units.c common/units.h \
	common/wire.c common/wire.h \
	common/words.c common/words.h

UNIT_TESTS += common/test/braid
common_test_braid_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += common/test/ini_file
common_test_ini_file_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += common/test/owner
common_test_owner_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)

UNIT_TESTS += common/test/schema
common_test_schema_SOURCES = common/test/schema.c
common_test_schema_LDADD = $(COMMON_LIBS) $(CMOCKA_LIBS)
