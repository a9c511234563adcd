#include "gram/node/pmix/library.h"

#include "common/util/memory.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

struct pmix_library libpmix;

static const char soname[] = "libpmix.so.2";

/* Open MPI 4 gives the functions of its own copy of PMIx a prefix, in some builds. */
static void *find(void *library, const char *name)
{
    char *hidden = xasprintf("OPAL_MCA_PMIX3X_%s", name);
    void *function = dlsym(library, name);

    if (!function)
        function = dlsym(library, hidden);
    free(hidden);
    return function;
}

static bool bind_all(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    bool is_whole = library;

#define BIND(name) is_whole = is_whole && (libpmix.name = find(library, "PMIx_" #name));
    PMIX_LIBRARY_FUNCTIONS(BIND)
    return is_whole;
}

/* Open MPI 4 reaches PMIx through a plug-in, which holds it or is linked with it. */
static bool bind_plug_in(const char *open_mpi)
{
    const char *slash = strrchr(open_mpi, '/');
    char *pattern = xasprintf("%.*s/openmpi{,/lib/openmpi*}/mca_pmix_{pmix,ext}?x.so",
                              slash ? (int)(slash - open_mpi) : 0, open_mpi);
    glob_t found = {};
    bool is_bound = false;

    glob(pattern, GLOB_BRACE, nullptr, &found);
    for (size_t i = 0; i < found.gl_pathc && !is_bound; i++)
        is_bound = bind_all(found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
    return is_bound;
}

int pmix_library_open(const char *path, struct error *err)
{
    if (bind_all(path) || bind_plug_in(path) || bind_all(soname))
        return 0;
    return error_set(err,
                     "neither %s nor this node has a usable %s; install PMIx, or add its folder to "
                     "LD_LIBRARY_PATH with --setup",
                     path, soname);
}

void attributes_add(struct attributes *list, const char *key, pmix_value_t value)
{
    pmix_info_t *info = ARRAY_APPEND(list->items, list->count);

    snprintf(info->key, sizeof info->key, "%s", key);
    info->value = value;
}
