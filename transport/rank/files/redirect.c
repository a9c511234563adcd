#include "transport/rank/files/redirect.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct library {
    uintptr_t code, base;
    const ElfW(Dyn) * dynamic;
    uintptr_t protected_start, protected_end; /* the loader makes its whole pages read-only */
    const struct redirect *list;
    unsigned done;
};

static int find_library(struct dl_phdr_info *info, size_t, void *context)
{
    struct library *library = context;
    bool found = false;

    library->base = info->dlpi_addr;
    library->protected_start = library->protected_end = 0;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        const uintptr_t start = info->dlpi_addr + part->p_vaddr;

        found |= part->p_type == PT_LOAD && library->code - start < part->p_memsz;
        if (part->p_type == PT_DYNAMIC)
            library->dynamic = (const void *)start;
        if (part->p_type == PT_GNU_RELRO) {
            library->protected_start = start;
            library->protected_end = start + part->p_memsz;
        }
    }
    return found;
}

static uintptr_t value_of(const struct library *library, long tag)
{
    const ElfW(Dyn) *entry = library->dynamic;

    while (entry->d_tag != tag && entry->d_tag != DT_NULL)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* On most processors the loader has added the base already. */
static const void *table_of(const struct library *library, long tag)
{
    const uintptr_t address = value_of(library, tag);

    return (const void *)(address < library->base ? library->base + address : address);
}

static bool store(const struct library *library, uintptr_t slot, void *function)
{
    const uintptr_t size = (uintptr_t)getpagesize(), page = slot / size * size;
    const bool protected =
        page + size > library->protected_start && page + size <= library->protected_end;

    if (protected && mprotect((void *)page, size, PROT_READ | PROT_WRITE) < 0)
        return false;
    *(void *volatile *)slot = function;
    if (protected)
        mprotect((void *)page, size, PROT_READ);
    return true;
}

static bool is_named(const char *name, const struct redirect *redirect)
{
    const size_t length = strlen(redirect->name);

    return strncmp(name, redirect->name, length) == 0
           && (!name[length] || strcmp(name + length, "64") == 0);
}

/* A relocation with an addend begins as one without does. */
static void redirect_table(struct library *library, long table, long size, bool addends)
{
    const ElfW(Sym) *symbols = table_of(library, DT_SYMTAB);
    const char *names = table_of(library, DT_STRTAB), *at = table_of(library, table);

    for (const char *end = at + value_of(library, size); at < end;
         at += addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel))) {
        const ElfW(Rel) *relocation = (const void *)at;
        const ElfW(Sym) *symbol =
            &symbols[_ElfW(ELF, __ELF_NATIVE_CLASS, R_SYM)(relocation->r_info)];

        if (symbol == symbols || symbol->st_shndx != SHN_UNDEF)
            continue;
        for (unsigned i = 0; library->list[i].name; i++)
            if (is_named(names + symbol->st_name, &library->list[i])
                && store(library, library->base + relocation->r_offset, library->list[i].function))
                library->done |= 1U << i;
    }
}

unsigned redirect_imports(const void *code, const struct redirect *list)
{
    struct library library = {.code = (uintptr_t)code, .list = list};

    if (!dl_iterate_phdr(find_library, &library))
        return 0;
    redirect_table(&library, DT_JMPREL, DT_PLTRELSZ, value_of(&library, DT_PLTREL) == DT_RELA);
    redirect_table(&library, DT_RELA, DT_RELASZ, true);
    redirect_table(&library, DT_REL, DT_RELSZ, false);
    return library.done;
}
