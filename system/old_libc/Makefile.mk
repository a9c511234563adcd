# Code that is loaded into a user's program, or runs among its libraries, gets the site's own C
# library, which may be as old as glibc 2.28, however new this one is.
#
# Functions that have since moved into libc from other libraries are linked against a stand-in,
# so they carry no version, and are found wherever the site has them. It is never installed.
OLD_LIBC = libold_libc.a system/old_libc/moved.so
OLD_LIBC_FLAGS = -Wl,--wrap=stat,--wrap=lstat,--wrap=fstat,--wrap=fstatat \
	-Wl,--push-state,--no-as-needed,system/old_libc/moved.so,-l:libpthread.so.0,--pop-state

noinst_LIBRARIES += libold_libc.a
libold_libc_a_SOURCES = system/old_libc/renamed.c
libold_libc_a_CPPFLAGS = -D_GNU_SOURCE
libold_libc_a_CFLAGS = $(PLAIN_CFLAGS) -fPIC -fvisibility=hidden -fno-lto

system/old_libc/moved.so: system/old_libc/moved.awk
	$(AM_V_GEN)$(MKDIR_P) system/old_libc && \
	LC_ALL=C $(OBJDUMP) -T "$$($(CC) $(CFLAGS) -print-file-name=libc.so.6)" >$@.symbols && \
	$(AWK) -f $(srcdir)/system/old_libc/moved.awk $@.symbols | \
		$(CC) -w -fno-builtin -fPIC -shared -nostdlib -Wl,-soname,libdl.so.2 -xc - -o $@

CLEANFILES += system/old_libc/moved.so system/old_libc/moved.so.symbols
EXTRA_DIST += system/old_libc/moved.awk

# All such code. The front and libmpichx take the rank library's flags.
gridrun_pmix_LDADD += $(OLD_LIBC)
gridrun_pmix_LDFLAGS = $(AM_LDFLAGS) $(OLD_LIBC_FLAGS)
gridrun_start_LDADD = $(OLD_LIBC)
gridrun_start_LDFLAGS = $(AM_LDFLAGS) $(OLD_LIBC_FLAGS)
gridrun_tester_LDADD = $(OLD_LIBC)
gridrun_tester_LDFLAGS = $(AM_LDFLAGS) $(OLD_LIBC_FLAGS)
libgridrun_pmi2_so_LDADD = $(OLD_LIBC)
libgridrun_pmi2_so_LDFLAGS += $(OLD_LIBC_FLAGS)
libgridrun_rank_so_LDADD = $(OLD_LIBC)
libgridrun_rank_so_LDFLAGS += $(OLD_LIBC_FLAGS)
libgridrun_term_so_LDADD = $(OLD_LIBC)
libgridrun_term_so_LDFLAGS += $(OLD_LIBC_FLAGS)
libmpichx_so_0_LDADD = $(OLD_LIBC)
if WITH_CARRIER
libgridrun_front_so_LDADD = $(OLD_LIBC)
libgridrun_core_so_LDADD += $(OLD_LIBC)
# The carrier finds aio_read() through this.
libgridrun_core_so_LDFLAGS += $(OLD_LIBC_FLAGS) -Wl,--push-state,--no-as-needed,-l:librt.so.1,--pop-state
endif
