#include "transport/rank/mpi/library.h"

#include "transport/rank/process.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>

struct library mpi;

/* Every MPI has this function, and this library does not. */
static const char MARK_OF_MPI[] = "PMPI_Comm_rank";

static bool depends_on_mpi(const char *path)
{
    void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

    if (!object)
        return false;
    bool found = dlsym(object, MARK_OF_MPI) != NULL;
    dlclose(object);
    return found;
}

/* The first object to bring in MPI, such as a Python module. A search from there also meets any
 * profiling tool that the object was linked with. */
static const char *first_user_of_mpi(void)
{
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        if (*object->l_name && depends_on_mpi(object->l_name))
            return object->l_name;
    }
    return NULL;
}

void *library_find(const char *symbol)
{
    void *found = dlsym(RTLD_NEXT, symbol);

    if (found)
        return found;
    const char *user = first_user_of_mpi();
    return user ? process_find(symbol, user) : NULL;
}

void *library_require(const char *symbol)
{
    void *found = library_find(symbol);

    if (!found)
        process_fail("the program's MPI library has no %s; use MPICH 4.0 or later", symbol);
    return found;
}

void library_bind(void)
{
#define BIND(name) mpi.name = library_require("PMPI_" #name);
    LIBRARY_FUNCTIONS(BIND)
}
