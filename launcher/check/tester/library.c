#include "launcher/check/tester/library.h"

#include "launcher/check/tester/tester.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct library mpi;

/* MPICH's own soname comes first, so that an MPICH from a module wins over Debian's. */
static const char *const sonames[] = {"libmpi.so.12", "libmpich.so.12"};
enum { SONAME_COUNT = sizeof sonames / sizeof *sonames, OPEN_FLAGS = RTLD_LAZY | RTLD_GLOBAL };

/* Look beside the mpichversion in PATH, since activating a conda environment sets only PATH. */
static void *open_beside_commands(void)
{
    static const char *const folders[] = {"lib", "lib64"};
    char *command = tester_find_command("mpichversion"), path[PATH_MAX];
    void *library = NULL;

    for (int i = 0; command && !library && i < 2 * SONAME_COUNT; i++) {
        snprintf(path, sizeof path, "%.*s/../%s/%s", (int)(strrchr(command, '/') - command),
                 command, folders[i / SONAME_COUNT], sonames[i % SONAME_COUNT]);
        if (access(path, F_OK) == 0 && !(library = dlopen(path, OPEN_FLAGS)))
            tester_fail("cannot load MPICH: %s; repair it, or choose another with --setup",
                        dlerror());
    }
    free(command);
    return library;
}

/* Search the global scope, where a preloaded library comes before the one that was opened. */
static void *find(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);

    if (!function)
        tester_fail("the MPI here has no %s; use MPICH 4.0 or later", name);
    return function;
}

const char *library_open(void)
{
    void *library = open_beside_commands();
    struct link_map *object;

    for (int i = 0; !library && i < SONAME_COUNT; i++)
        library = dlopen(sonames[i], OPEN_FLAGS);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &object) < 0)
        tester_fail("found no MPICH (%s); install it, or activate it with --setup", dlerror());
#define BIND(name) mpi.name = find("MPI_" #name);
    LIBRARY_FUNCTIONS(BIND)
    return object->l_name;
}
