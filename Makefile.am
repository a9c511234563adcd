# One non-recursive build. Each folder lists its own files in a Makefile.mk.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	$(OPENSSL_CFLAGS) $(EVENT_CFLAGS) $(NGHTTP2_CFLAGS) $(JANSSON_CFLAGS) \
	$(ZSTD_CFLAGS) $(CMOCKA_CFLAGS)
# Code that is loaded into users' programs takes these alone: they carry no sanitizer runtime.
# Structs go onto sockets and into shared pages whole, so an initializer must clear padding too.
PLAIN_CFLAGS = -std=c23 $(WARNING_FLAGS) -fstack-protector-strong -fzero-init-padding-bits=all
AM_CFLAGS = $(PLAIN_CFLAGS) $(SANITIZER_FLAGS)
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro
ARFLAGS = cr

# What libcommon needs; the linker drops the libraries that a program does not use.
COMMON_LIBS = libcommon.a $(NGHTTP2_LIBS) $(EVENT_LIBS) $(JANSSON_LIBS) $(OPENSSL_LIBS)

bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
dist_man_MANS =
EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md conda
CLEANFILES =
# cmocka programs, which stand in each folder's test/.
UNIT_TESTS =

include common/Makefile.mk
include proxy/Makefile.mk
include rsl/Makefile.mk
include protocol/Makefile.mk
include gass/Makefile.mk
include gass/install/Makefile.mk
include transport/Makefile.mk
include transport/rank/Makefile.mk
include transport/mpichx/Makefile.mk
include transport/rank/carrier/Makefile.mk
include transport/rank/abi/Makefile.mk
include gram/Makefile.mk
include launcher/options.mk
include launcher/Makefile.mk
include launcher/check/Makefile.mk
include system/Makefile.mk
include system/old_libc/Makefile.mk
include tests/Makefile.mk
