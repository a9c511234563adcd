#include "launcher/check/tester/library.h"

#include "launcher/check/tester/tester.h"
#include "transport/gateway/rank_contract.h"
#include "transport/rank/carrier/attach.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct library mpi;

/* MPICH's own soname comes first, so that an MPICH from a module wins over Debian's. */
static const char *const sonames[] = {"libmpi.so.12", "libmpich.so.12", "libmpi.so.40",
                                      "libmpi.so.0"};
enum { SONAME_COUNT = sizeof sonames / sizeof *sonames, OPEN_FLAGS = RTLD_LAZY | RTLD_GLOBAL };

static void *open_in(const char *folder, int length, const char *below)
{
    char path[PATH_MAX];

    for (int i = 0; i < SONAME_COUNT; i++) {
        snprintf(path, sizeof path, "%.*s/%s%s", length, folder, below, sonames[i]);
        if (access(path, F_OK) != 0)
            continue;
        void *library = dlopen(path, OPEN_FLAGS);
        if (!library)
            tester_fail("cannot load MPI: %s; repair it, or choose another with --setup",
                        dlerror());
        return library;
    }
    return nullptr;
}

static void *open_beside_commands(const char *folder, int length)
{
    static const char *const commands[] = {"mpichversion", "ompi_info", "mpiexec"};
    char path[PATH_MAX];

    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        snprintf(path, sizeof path, "%.*s/%s", length, folder, commands[i]);
        if (access(path, X_OK) != 0)
            continue;
        void *library = open_in(folder, length, "../lib/");
        return library ? library : open_in(folder, length, "../lib64/");
    }
    return nullptr;
}

static void *open_within(const char *folder, int length)
{
    return open_in(folder, length, "");
}

static void *search(const char *variable, void *(*open)(const char *folder, int length))
{
    void *library = nullptr;

    for (const char *at = getenv(variable); !library && at && *(at += strspn(at, ":"));
         at += strcspn(at, ":"))
        library = open(at, (int)strcspn(at, ":"));
    return library;
}

static void *find(void *first, void *second, const char *name)
{
    void *found = dlsym(first, name);

    if (!found && !(found = dlsym(second, name)))
        tester_fail("the MPI here has no %s; choose another with --setup", name);
    return found;
}

static void use_mpich_constants(void)
{
    mpi.world = 0x44000000;
    mpi.bytes = 0x4c00010d;
    mpi.ints = 0x4c000405;
    mpi.unsigneds = 0x4c000406;
    mpi.doubles = 0x4c00080b;
    mpi.sum = 0x58000003;
    mpi.no_info = 0x1c000000;
    mpi.any_source = -2;
    mpi.no_status = (struct status *)1; /* NOLINT(performance-no-int-to-ptr) */
}

static void use_open_mpi_constants(void *library)
{
    mpi.is_open_mpi = true;
    mpi.world = (handle)find(library, library, "ompi_mpi_comm_world");
    mpi.bytes = (handle)find(library, library, "ompi_mpi_byte");
    mpi.ints = (handle)find(library, library, "ompi_mpi_int");
    mpi.unsigneds = (handle)find(library, library, "ompi_mpi_unsigned");
    mpi.doubles = (handle)find(library, library, "ompi_mpi_double");
    mpi.sum = (handle)find(library, library, "ompi_mpi_op_sum");
    mpi.no_info = (handle)find(library, library, "ompi_mpi_info_null");
    mpi.any_source = -1;
}

const char *library_open(void)
{
    /* Activating a conda environment sets only PATH. */
    void *library = search("PATH", open_beside_commands);
    struct link_map *object;

    if (!library)
        library = search("LD_LIBRARY_PATH", open_within);
    for (int i = 0; !library && i < SONAME_COUNT; i++)
        library = dlopen(sonames[i], OPEN_FLAGS);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &object) < 0)
        tester_fail("found no MPI (%s); install one, or activate it with --setup", dlerror());
    /* In the global scope a preloaded library comes before the one that was opened. */
#define BIND(type, name, ...) mpi.name = find(RTLD_DEFAULT, library, "MPI_" #name);
    LIBRARY_FUNCTIONS(BIND)
    if (dlsym(library, "ompi_mpi_comm_world"))
        use_open_mpi_constants(library);
    else
        use_mpich_constants();
    return object->l_name;
}

static int start_no_vendor(int rank, int size)
{
    enum { HIGHEST_TAG = 32767 };

    if (rank != 0 || size != 1)
        tester_fail("the carrier cannot run alone; give --route tcp");
    return HIGHEST_TAG;
}

static void *open_part(const char *path)
{
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : nullptr;

    if (!library)
        tester_fail("cannot load the carrier: %s; install gridrun again",
                    path ? dlerror() : "the job is not carried");
    return library;
}

void library_open_carrier(void)
{
    static const struct vendor_calls calls = {.start = start_no_vendor};
    char path[PATH_MAX];
    Dl_info front;

    /* Only the front is loaded so far, and the core lies beside it. */
    if (!dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &front))
        open_part(nullptr);
    snprintf(path, sizeof path, "%.*s" CORE_LIBRARY_NAME,
             (int)(basename(front.dli_fname) - front.dli_fname), front.dli_fname);
    void *core = open_part(path), *carrier = open_part(getenv(RANK_CARRIER_VARIABLE));
    ((typeof(&core_attach))find(core, core, "core_attach"))(carrier, &calls);
#define BIND_CARRIER(type, name, ...) mpi.name = find(core, carrier, "PMPI_" #name);
    LIBRARY_FUNCTIONS(BIND_CARRIER)
    use_mpich_constants();
}

handle handle_in(union held held)
{
    return mpi.is_open_mpi ? held.of_open_mpi : held.of_mpich;
}

/* MPICH's status starts with two words of its count, and Open MPI's with the source. */
int source_of(const struct status *status)
{
    return status->words[mpi.is_open_mpi ? 0 : 2];
}

int tag_of(const struct status *status)
{
    return status->words[mpi.is_open_mpi ? 1 : 3];
}
