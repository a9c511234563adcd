#include "transport/rank/rank_process.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FAILURE_STATUS = 125 };

static pthread_once_t mapped = PTHREAD_ONCE_INIT;
static const struct rank_layout *layout;
static struct rank_page *page;
static void *private_mpi;

void process_use_carrier(void *carrier)
{
    private_mpi = carrier;
}

bool process_is_carried(void)
{
    return private_mpi != nullptr;
}

const char *process_mpi_variable(char room[static PROCESS_VARIABLE_MAX], const char *name)
{
    snprintf(room, PROCESS_VARIABLE_MAX, "%s%s", private_mpi ? RANK_CARRIER_PREFIX : "", name);
    return room;
}

int process_descriptor(const char *name)
{
    const char *text = getenv(name);
    char *end;

    if (!text || !*text)
        return -1;
    long number = strtol(text, &end, 10);
    return *end || number < 0 || number > INT_MAX ? -1 : (int)number;
}

static bool has_other_pmix(void)
{
    const char *name = getenv("PMIX_NAMESPACE"), *ours = getenv(RANK_NAMESPACE_VARIABLE);

    return name && (!ours || strcmp(name, ours) != 0);
}

/* The helper passes on no PMI_PORT or PMIX_ variable that it inherits. */
bool process_has_other_launcher(void)
{
    const char *inode = getenv(RANK_PMI_INODE_VARIABLE);
    struct stat status;

    if (!inode)
        return false;
    if (getenv("PMI_PORT") || has_other_pmix())
        return true;
    return fstat(process_descriptor("PMI_FD"), &status) == 0 && S_ISSOCK(status.st_mode)
           && status.st_ino != strtoull(inode, nullptr, 10);
}

/* A wrapper may have closed the descriptor and the number may name another file by now, so nothing
 * is mapped before its magic number has been checked. */
static void *map_inherited(const char *variable, int protection, size_t *size)
{
    int fd = process_descriptor(variable);
    struct stat status;
    uint32_t magic;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)
        || pread(fd, &magic, sizeof magic, 0) != sizeof magic || magic != RANK_CONTRACT_MAGIC)
        return nullptr;
    *size = (size_t)status.st_size;
    void *memory = mmap(nullptr, *size, protection, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? nullptr : memory;
}

static void map_both(void)
{
    size_t layout_size = 0, page_size = 0;

    if (process_has_other_launcher())
        return;
    struct rank_layout *new_layout = map_inherited(RANK_LAYOUT_VARIABLE, PROT_READ, &layout_size);
    struct rank_page *new_page =
        map_inherited(RANK_PAGE_VARIABLE, PROT_READ | PROT_WRITE, &page_size);

    if (new_layout && new_page
        && layout_size >= sizeof *layout + new_layout->size * sizeof layout->site_of[0]
        && page_size >= sizeof *page + new_layout->size * sizeof page->sent[0]
        && new_page->rank < new_layout->size) {
        layout = new_layout;
        page = new_page;
        return;
    }
    if (new_layout)
        munmap(new_layout, layout_size);
    if (new_page)
        munmap(new_page, page_size);
}

const struct rank_layout *process_layout(void)
{
    pthread_once(&mapped, map_both);
    return layout;
}

struct rank_page *process_page(void)
{
    pthread_once(&mapped, map_both);
    return page;
}

void process_fail(const char *format, ...)
{
    static pthread_mutex_t first_only = PTHREAD_MUTEX_INITIALIZER;
    char text[sizeof page->failure];
    va_list arguments;

    pthread_mutex_lock(&first_only);
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (process_page())
        snprintf(page->failure, sizeof page->failure, "%s", text);
    else
        dprintf(STDERR_FILENO, "gridrun: %s\n", text);
    /* Exit handlers could call back into an MPI that is halfway through a call. */
    fflush(stdout);
    _exit(FAILURE_STATUS);
}

void *process_allocate(size_t size)
{
    void *memory = malloc(size ? size : 1);

    if (!memory)
        process_fail("no memory is left for %zu bytes of MPI traffic; give the ranks more", size);
    return memory;
}

bool process_is_in_gridrun(const void *address)
{
    static const char prefix[] = "libgridrun-";
    Dl_info object;

    return dladdr(address, &object)
           && strncmp(basename(object.dli_fname), prefix, strlen(prefix)) == 0;
}

void *process_find(const char *symbol, const char *soname)
{
    void *found = dlsym(private_mpi ? private_mpi : RTLD_NEXT, symbol);

    if (found || private_mpi)
        return found;
    /* The handle stays open, so that the library outlives the address. */
    void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    return library ? dlsym(library, symbol) : nullptr;
}
