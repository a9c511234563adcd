/* The functions that glibc has under their present names only since 2.33 or 2.38, in terms of what
 * every version has. See system/old_libc/Makefile.mk. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Declare and define `name`, under the symbol `symbol`. */
#define DEFINE(type, name, symbol, ...)                                                            \
    type name(__VA_ARGS__) __asm__(symbol);                                                        \
    type name(__VA_ARGS__)

int real_fstatat(int, const char *, struct stat *, int) __asm__("__real_fstatat");

DEFINE(int, old_fstatat, "__wrap_fstatat", int folder, const char *path, struct stat *status,
       int flags)
{
    /* On these machines the kernel's struct is the C library's. */
#if defined __x86_64__ || defined __aarch64__ || defined __powerpc64__
    return (int)syscall(SYS_newfstatat, folder, path, status, flags);
#else
    return real_fstatat(folder, path, status, flags);
#endif
}

DEFINE(int, old_stat, "__wrap_stat", const char *path, struct stat *status)
{
    return old_fstatat(AT_FDCWD, path, status, 0);
}

DEFINE(int, old_lstat, "__wrap_lstat", const char *path, struct stat *status)
{
    return old_fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

DEFINE(int, old_fstat, "__wrap_fstat", int fd, struct stat *status)
{
    return old_fstatat(fd == AT_FDCWD ? -1 : fd, "", status, AT_EMPTY_PATH);
}

/* C23's versions differ only in that they also read numbers such as 0b101. */
#define OLD_CONVERSION(type, name)                                                                 \
    type old_##name(const char *, char **, int) __asm__(#name);                                    \
    DEFINE(type, new_##name, "__isoc23_" #name, const char *text, char **end, int base)            \
    {                                                                                              \
        return old_##name(text, end, base);                                                        \
    }

OLD_CONVERSION(long, strtol)
OLD_CONVERSION(long long, strtoll)
OLD_CONVERSION(intmax_t, strtoimax)
OLD_CONVERSION(unsigned long, strtoul)
OLD_CONVERSION(unsigned long long, strtoull)
OLD_CONVERSION(uintmax_t, strtoumax)

#define OLD_SCANNER(source_type, name)                                                             \
    int old_v##name(source_type, const char *, va_list) __asm__("__isoc99_v" #name);               \
    DEFINE(int, new_##name, "__isoc23_" #name, source_type source, const char *format, ...)        \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest);                                                                            \
        int count = old_v##name(source, format, rest);                                             \
        va_end(rest);                                                                              \
        return count;                                                                              \
    }

OLD_SCANNER(const char *, sscanf)
OLD_SCANNER(FILE *, fscanf)
