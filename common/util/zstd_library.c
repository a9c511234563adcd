#include "common/util/zstd_library.h"

#include <dlfcn.h>

void *zstd_library_find(const char *function)
{
    static void *library;

    if (!library)
        library = dlopen("libzstd.so.1", RTLD_LAZY);
    return library ? dlsym(library, function) : nullptr;
}
