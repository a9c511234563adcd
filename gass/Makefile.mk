noinst_LIBRARIES += libgass.a
libgass_a_SOURCES = \
	gass/cache/cache.c gass/cache/cache.h \
	gass/cache/piece.c gass/cache/piece.h \
	gass/cleanup_plan.c gass/cleanup_plan.h \
	gass/libraries.c gass/libraries.h \
	gass/mpi_kinds.c gass/mpi_kinds.h \
	gass/output/output_record.c gass/output/output_record.h \
	gass/output/spool.c gass/output/spool.h \
	gass/transfer/archive.c gass/transfer/archive.h \
	gass/transfer/commit.c gass/transfer/commit.h \
	gass/transfer/compare.c gass/transfer/compare.h \
	gass/transfer/file_content.c gass/transfer/file_content.h \
	gass/transfer/file_stream.c gass/transfer/file_stream.h \
	gass/transfer/filter.c gass/transfer/filter.h \
	gass/transfer/fsync_batch.c gass/transfer/fsync_batch.h \
	gass/transfer/small_files.c gass/transfer/small_files.h \
	gass/transfer/snapshot.c gass/transfer/snapshot.h \
	gass/transfer/tree.c gass/transfer/tree.h \
	gass/transfer/unpacker.c gass/transfer/unpacker.h \
	gass/url/urls.c gass/url/urls.h

if WITH_URLS
pkglibexec_PROGRAMS += gridrun-url
endif
gridrun_url_SOURCES = \
	gass/url/curl_client.c gass/url/curl_client.h \
	gass/url/gridrun-url.c
gridrun_url_CPPFLAGS = $(AM_CPPFLAGS) $(CURL_CFLAGS)
gridrun_url_LDADD = libgass.a libproxy.a $(COMMON_LIBS) $(CURL_LIBS)

UNIT_TESTS += gass/test/archive
gass_test_archive_SOURCES = gass/test/archive.c
gass_test_archive_LDADD = libgass.a $(COMMON_LIBS) $(CMOCKA_LIBS)
