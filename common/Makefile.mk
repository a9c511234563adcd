noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
	common/error.c common/error.h \
	common/file.c common/file.h \
	common/ini_file.c common/ini_file.h \
	common/json.c common/json.h \
	common/log.c common/log.h \
	common/memory.c common/memory.h \
	common/units.c common/units.h \
	common/words.c common/words.h
