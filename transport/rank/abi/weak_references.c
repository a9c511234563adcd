#include "transport/rank/abi/weak_references.h"

#include "transport/rank/abi/program_mpi.h"
#include "transport/rank/rank_process.h"

#include <fnmatch.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

/* What an object's dynamic section holds under `tag`, or 0. */
static Elf64_Addr read_tag(const struct link_map *object, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    return 0;
}

/* The loader relocates these addresses on most machines, but not on all. */
static const void *find_table(const struct link_map *object, Elf64_Sxword tag)
{
    const Elf64_Addr address = read_tag(object, tag);

    return (void *)(address < object->l_addr ? object->l_addr + address : address);
}

/* The page stays writable, since it may have been so. */
static void clear(void **slot)
{
    const size_t page_size = (size_t)getpagesize();

    if (mprotect((char *)slot - (uintptr_t)slot % page_size, page_size, PROT_READ | PROT_WRITE)
        == 0)
        *slot = nullptr;
}

static void correct_object(const struct link_map *object)
{
    const size_t count = read_tag(object, DT_RELASZ) / sizeof(Elf64_Rela);
    const Elf64_Rela *relocations = find_table(object, DT_RELA);
    const Elf64_Sym *symbols = find_table(object, DT_SYMTAB);
    const char *names = find_table(object, DT_STRTAB);

    /* Those that name no symbol come first. */
    for (size_t i = read_tag(object, DT_RELACOUNT); i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        const char *name = names + symbol->st_name;
        void **slot = (void **)(object->l_addr + relocations[i].r_offset);

        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK
            && fnmatch("*MPI*_*", name, 0) == 0 && *slot && process_is_in_gridrun(*slot)
            && !program_mpi_find_next(name))
            clear(slot);
    }
}

void weak_references_correct(void)
{
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next)
        correct_object(object);
}
