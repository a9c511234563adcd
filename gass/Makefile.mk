noinst_LIBRARIES += libgass.a
libgass_a_SOURCES = \
	gass/archive.c gass/archive.h \
	gass/cache.c gass/cache.h \
	gass/chore.c gass/chore.h \
	gass/courier.c gass/courier.h \
	gass/digest.c gass/digest.h \
	gass/flush.c gass/flush.h \
	gass/landing.c gass/landing.h \
	gass/libraries.c gass/libraries.h \
	gass/likeness.c gass/likeness.h \
	gass/output.c gass/output.h \
	gass/piece.c gass/piece.h \
	gass/slice.h \
	gass/snapshot.c gass/snapshot.h \
	gass/spool.c gass/spool.h \
	gass/tidy.c gass/tidy.h \
	gass/transfer.c gass/transfer.h \
	gass/unpacker.c gass/unpacker.h \
	gass/urls.c gass/urls.h

pkglibexec_PROGRAMS += gridrun-url
gridrun_url_SOURCES = \
	gass/url/client.c gass/url/client.h \
	gass/url/gridrun-url.c
gridrun_url_CPPFLAGS = $(AM_CPPFLAGS) $(CURL_CFLAGS)
gridrun_url_LDADD = libgass.a libproxy.a $(COMMON_LIBS) $(CURL_LIBS)

UNIT_TESTS += gass/test/archive
gass_test_archive_SOURCES = gass/test/archive.c
gass_test_archive_LDADD = libgass.a $(COMMON_LIBS) $(CMOCKA_LIBS)
