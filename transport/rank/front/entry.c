#include "transport/rank/front/entry.h"

#include "transport/rank/front/mpi_library.h"

#include <dlfcn.h>

void *entry_real(struct entry *entry)
{
    if (!entry->real)
        entry->real = library_require(entry->name);
    return entry->real;
}

static bool in_one_object(const void *first, const void *second)
{
    Dl_info a, b;

    return dladdr(first, &a) && dladdr(second, &b) && a.dli_fbase == b.dli_fbase;
}

void *entry_tool(struct entry *entry, void *ours)
{
    if (!entry->tool) {
        /* A serial stand-in for MPI has no PMPI names, and is called as a tool would be. */
        void *next = library_find(entry->name + 1);
        entry->tool = next && !in_one_object(next, library_find(entry->name)) ? next : ours;
    }
    return entry->tool;
}
