noinst_LIBRARIES += libgass.a
libgass_a_SOURCES = \
	gass/cache.c gass/cache.h \
	gass/digest.c gass/digest.h \
	gass/manifest.c gass/manifest.h \
	gass/output.h \
	gass/spool.c gass/spool.h \
	gass/transfer.c gass/transfer.h
