AC_PREREQ([2.69])
AC_INIT([gridrun], [0.2.0])
AC_CONFIG_SRCDIR([common/util/error.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_MSG_CHECKING([whether $CC is GCC 16 or later])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[int enough[__GNUC__ >= 16 ? 1 : -1];]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([gridrun needs GCC 16 or later, and $CC is not; name one, as in CC=gcc-16])])
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_AWK
AC_CHECK_TOOL([OBJDUMP], [objdump], [objdump])
PKG_PROG_PKG_CONFIG

# All that is missing or too old is named at once.
lacks=
# NEED(VARIABLE, MODULE, VERSION, [OTHER-MODULES])
AC_DEFUN([NEED], [PKG_CHECK_MODULES([$1], [$2 >= $3 $4], [],
  [found=$($PKG_CONFIG --modversion $2 2>/dev/null)
   lacks="$lacks
  $2 $3 or later: found ${found:-none}"])])

AC_CHECK_FUNC([posix_spawn_file_actions_addclosefrom_np], [], [lacks="$lacks
  glibc 2.34 or later: found $(getconf GNU_LIBC_VERSION)"])
NEED([OPENSSL], [openssl], [3.0])
NEED([EVENT], [libevent_core], [2.1], [libevent_extra])
NEED([NGHTTP2], [libnghttp2], [1.43])
NEED([JANSSON], [jansson], [2.14])
NEED([ZSTD], [libzstd], [1.4])
AC_CHECK_HEADER([uthash.h], [], [lacks="$lacks
  uthash.h: found none"])
# The rank library takes only declarations from these two, and links neither.
NEED([UCX], [ucx], [1.13])
NEED([MPICH], [mpich], [4.0])
# Nor does gridrun-pmix link this one, which it opens where a program needs it.
NEED([PMIX], [pmix], [4])
AS_IF([test -n "$lacks"], [AC_MSG_ERROR([the build needs$lacks
On Debian 12 or later, scripts/install-deps installs these. An older system can run what conda/recipe.yaml
or scripts/bundle builds, and an ssh site needs no build at all.])])

# OPTIONAL(name, NAME, PURPOSE, NEED, TEST): the test sets $found to "no" if the need is not met.
AC_DEFUN([OPTIONAL],
  [AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [leave out $3])])
   found=yes
   AS_IF([test "$with_$1" = no], [found=no], [$5])
   AS_CASE([$found:$with_$1],
     [no:yes], [AC_MSG_ERROR([--with-$1 needs $4])],
     [no:], [AC_MSG_WARN([leaving out $3, for lack of $4])],
     [yes:*], [AC_DEFINE([WITH_$2])])
   AM_CONDITIONAL([WITH_$2], [test $found = yes])])

# Not through pam.pc, which old releases lack, and which in others names modules that are absent.
OPTIONAL([pam], [PAM], [agents that map accounts], [PAM],
  [AC_CHECK_HEADER([security/pam_appl.h], [AC_SUBST([PAM_LIBS], [-lpam])], [found=no])])
OPTIONAL([xml], [XML], [XML job files], [libxml2],
  [PKG_CHECK_MODULES([XML], [libxml-2.0], [], [found=no])])
OPTIONAL([urls], [URLS], [URLs], [libcurl 7.85 or later],
  [PKG_CHECK_MODULES([CURL], [libcurl >= 7.85], [], [found=no])])

# The private MPICH of carried jobs: see docs/carrier.md. conda-forge's runs on more systems.
AC_ARG_WITH([carrier],
  [AS_HELP_STRING([--with-carrier=LIBMPI], [the shared MPICH with ch4:ucx that carries mixed jobs])])
AC_ARG_WITH([carrier-notice],
  [AS_HELP_STRING([--with-carrier-notice=FILE], [its copyright notice, which is installed with it])])
AC_CHECK_SIZEOF([void *])
AS_IF([test "$ac_cv_sizeof_void_p" != 8], [with_carrier=no])
mpich_libdir=$($PKG_CONFIG --variable=libdir mpich)
AS_IF([test "${with_carrier:-yes}" = yes],
  [for with_carrier in "$srcdir/build-mpich5/lib/libmpi.so.12" "$mpich_libdir/libmpich.so" \
       "$mpich_libdir/libmpi.so.12"; do
     test ! -f "$with_carrier" || break
   done])
AS_IF([test "$with_carrier" != no],
  [test -f "$with_carrier" ||
     AC_MSG_ERROR([there is no $with_carrier; give --with-carrier=LIBMPI or --without-carrier])
   carrier_prefix=$(dirname "$with_carrier")/..
   conda_package=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' \
     "$carrier_prefix"/conda-meta/mpich-*.json 2>/dev/null)
   AS_IF([test -z "$with_carrier_notice"],
     [for with_carrier_notice in "$conda_package/info/licenses/COPYRIGHT" \
          "$carrier_prefix/share/doc/mpich/COPYRIGHT" /usr/share/doc/libmpich12/copyright; do
        test ! -f "$with_carrier_notice" || break
      done])
   test -f "$with_carrier_notice" ||
     AC_MSG_ERROR([MPICH's licence asks for its notice; give --with-carrier-notice=COPYRIGHT])])
AC_SUBST([CARRIER_SOURCE], [$with_carrier])
AC_SUBST([CARRIER_NOTICE], [$with_carrier_notice])
AM_CONDITIONAL([WITH_CARRIER], [test "$with_carrier" != no])

# Needed only by "make check".
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([without cmocka, "make check" cannot run])])
AC_ARG_VAR([MPICC], [MPICH's C compiler, for the examples and tests])
AC_CHECK_PROGS([MPICC], [mpicc.mpich mpicc])
# Make expands this; in a Makefile.mk, automake would take its words for file names.
AC_SUBST([SCRIPT_TESTS], ['$(patsubst $(srcdir)/%,%,$(sort $(wildcard $(srcdir)/tests/t*.t)))'])

AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers], [build with the address and undefined-behaviour sanitizers])])
AS_IF([test "$enable_sanitizers" = yes],
  [SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_FLAGS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_FLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes"
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
