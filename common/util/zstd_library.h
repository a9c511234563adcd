/* zstd is loaded on first use, so a plain launch never loads it. */
#ifndef COMMON_UTIL_ZSTD_LIBRARY_H
#define COMMON_UTIL_ZSTD_LIBRARY_H

#include <zstd.h>

/* The function of that name, or nullptr if zstd is not installed. */
#define ZSTD_FUNCTION(name) ((typeof(name) *)zstd_library_find(#name))

void *zstd_library_find(const char *function);

#endif
