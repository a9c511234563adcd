#include "transport/rank/front/mpi_library.h"

#include "transport/rank/rank_process.h"

#include <dlfcn.h>
#include <link.h>

struct library mpi;

/* Every MPI has this function, and so does the front, but this library does not. */
static const char MARK_OF_MPI[] = "PMPI_Comm_rank";

static bool depends_on_mpi(const char *path)
{
    void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

    if (!object)
        return false;
    const void *mark = dlsym(object, MARK_OF_MPI);
    dlclose(object);
    return mark && !process_is_in_gridrun(mark);
}

/* The first object to bring in MPI, such as a Python module. A search from there also meets any
 * profiling tool that the object was linked with. */
static const char *first_user_of_mpi(void)
{
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        if (*object->l_name && depends_on_mpi(object->l_name))
            return object->l_name;
    }
    return nullptr;
}

/* A user of MPI that was linked with -lmpichx has this library ahead of its MPI. */
static void *find_from(const char *user, const char *symbol)
{
    void *found = process_find(symbol, user);
    Dl_info owner, self;

    if (!found || !dladdr(found, &owner) || !dladdr(MARK_OF_MPI, &self)
        || owner.dli_fbase != self.dli_fbase)
        return found;
    return dladdr(process_find(MARK_OF_MPI, user), &owner) ? process_find(symbol, owner.dli_fname)
                                                           : nullptr;
}

void *library_find(const char *symbol)
{
    if (process_is_carried())
        return process_find(symbol, nullptr);

    void *found = dlsym(RTLD_NEXT, symbol);
    if (found)
        return found;
    const char *user = first_user_of_mpi();
    return user ? find_from(user, symbol) : nullptr;
}

void *library_require(const char *symbol)
{
    void *found = library_find(symbol);

    if (!found)
        process_fail("the program's MPI library has no %s; use MPICH 4.0 or later", symbol);
    return found;
}

bool library_has_mpich_abi(void)
{
    /* MPI_DUP_FN stands for this symbol in MPICH's ABI, and in no other. */
    return library_find("MPIR_Dup_fn") != nullptr;
}

intptr_t library_handle(int of_mpich, intptr_t standard, const char *of_open_mpi)
{
    if (library_has_mpich_abi())
        return of_mpich;
    /* The program may hold the copy of this object that counts. */
    void *object = dlsym(RTLD_DEFAULT, of_open_mpi);
    if (!object)
        object = library_find(of_open_mpi);
    return object ? (intptr_t)object : standard;
}

/* Make the code as MPICH's Fortran library does. MPICH 4.0 loses the string of a code that
 * MPI_Add_error_code adds to one of the standard's classes. */
int library_make_error(int class, const char *function, const char *text)
{
    int (*create)(int cause, int fatal, const char *function, int line, int class,
                  const char *generic, const char *format, ...) =
        library_require("MPIR_Err_create_code");

    return create(MPI_SUCCESS, false, function, 0, class, class == MPI_ERR_IO ? "**io" : "**other",
                  "%s", text);
}

void library_bind(void)
{
#define BIND(name) mpi.name = library_require("PMPI_" #name);
    LIBRARY_FUNCTIONS(BIND)
}
