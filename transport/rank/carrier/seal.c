/* seal LIBMPI CORE CARRIER: copy a shared MPICH with ch4:ucx as a library that can share a process
 * with any other MPI, load it beside the core to see that it can, and print its version.
 *
 * Nothing in the file moves, and no hash table changes, as these hold no imports. */
#include "transport/rank/carrier/attach.h"

#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define UCX_SONAME "libucp.so.0"
#define ADVICE "; give configure a shared MPICH 4 or later with ch4:ucx, as --with-carrier=LIBMPI"
static_assert(sizeof CORE_SONAME <= sizeof UCX_SONAME, "one is written over the other");

struct image {
    const char *path;
    char *bytes;
    size_t size;
    char *names;
    ElfW(Sym) * symbols;
    size_t symbol_count;
    ElfW(Half) * versions;
    ElfW(Verneed) * needs;
    ElfW(Dyn) * dynamic;
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void read_image(struct image *image)
{
    FILE *file = fopen(image->path, "r");
    struct stat status;

    if (!file || fstat(fileno(file), &status) < 0)
        err(1, "cannot read %s", image->path);
    image->size = (size_t)status.st_size;
    if (!(image->bytes = malloc(image->size + 1))
        || fread(image->bytes, 1, image->size, file) != image->size)
        err(1, "cannot read %s", image->path);
    fclose(file);
}

static void *part_of(const struct image *image, size_t offset, size_t length)
{
    if (offset > image->size || length > image->size - offset)
        errx(1, "%s is no whole shared library" ADVICE, image->path);
    return image->bytes + offset;
}

static void find_sections(struct image *image)
{
    const ElfW(Ehdr) *header = part_of(image, 0, sizeof *header);

    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_type != ET_DYN
        || header->e_shentsize != sizeof(ElfW(Shdr)))
        errx(1, "%s is no shared library for this machine" ADVICE, image->path);
    const ElfW(Shdr) *sections =
        part_of(image, header->e_shoff, header->e_shnum * sizeof *sections);
    for (const ElfW(Shdr) *section = sections; section < sections + header->e_shnum; section++) {
        if (section->sh_type == SHT_NOBITS)
            continue;
        void *start = part_of(image, section->sh_offset, section->sh_size);
        if (section->sh_type == SHT_DYNSYM && section->sh_link < header->e_shnum) {
            image->symbols = start;
            image->symbol_count = section->sh_size / sizeof *image->symbols;
            image->names = part_of(image, sections[section->sh_link].sh_offset, 1);
        } else if (section->sh_type == SHT_GNU_versym) {
            image->versions = start;
        } else if (section->sh_type == SHT_GNU_verneed) {
            image->needs = start;
        } else if (section->sh_type == SHT_DYNAMIC) {
            image->dynamic = start;
        }
    }
    if (!image->symbols || !image->versions || !image->needs || !image->dynamic)
        errx(1, "%s lacks a table of its imports" ADVICE, image->path);
}

static ElfW(Word) find_import(const struct image *image, const char *name)
{
    for (size_t i = 1; i < image->symbol_count; i++)
        if (strcmp(image->names + image->symbols[i].st_name, name) == 0)
            return image->symbols[i].st_name;
    errx(1, "%s does not use UCX as a shared library" ADVICE, image->path);
}

/* An import that is to come from the core loses its first letter: see core.ld. Those of libfabric
 * and hwloc all become one that does nothing. */
static void rename_imports(const struct image *image)
{
    const ElfW(Word) nothing_to_do = find_import(image, "ucp_cleanup") + 1;

    for (size_t i = 1; i < image->symbol_count; i++) {
        ElfW(Sym) *symbol = &image->symbols[i];
        const char *name = image->names + symbol->st_name;

        if (symbol->st_shndx != SHN_UNDEF)
            continue;
        if (starts_with(name, "ucp_") || starts_with(name, "ucs_") || strcmp(name, "getenv") == 0
            || strcmp(name, "sched_yield") == 0 || strcmp(name, "hwloc_topology_load") == 0)
            symbol->st_name++;
        else if (starts_with(name, "fi_") || starts_with(name, "hwloc_"))
            symbol->st_name = nothing_to_do;
        else
            continue;
        image->versions[i] = VER_NDX_GLOBAL;
    }
}

static bool is_of_c_library(const char *soname)
{
    static const char *const starts[] = {"libc.", "libm.", "libdl.", "libpthread.", "librt.", "ld"};

    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (starts_with(soname, starts[i]))
            return true;
    return false;
}

/* Returns the offset of the name. */
static ElfW(Word) write_core_name(const struct image *image)
{
    for (const ElfW(Dyn) *entry = image->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_NEEDED
            && strcmp(image->names + entry->d_un.d_val, UCX_SONAME) == 0) {
            memcpy(image->names + entry->d_un.d_val, CORE_SONAME, sizeof CORE_SONAME);
            return (ElfW(Word))entry->d_un.d_val;
        }
    }
    errx(1, "%s does not need " UCX_SONAME ADVICE, image->path);
}

/* The carrier then needs only the core and the C library, has no name under which it could stand
 * in for the program's MPI, and binds to its own definitions first. */
static void rename_libraries(const struct image *image)
{
    const ElfW(Word) core = write_core_name(image);

    for (ElfW(Dyn) *entry = image->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_NEEDED && !is_of_c_library(image->names + entry->d_un.d_val))
            entry->d_un.d_val = core;
        if (entry->d_tag == DT_SONAME || entry->d_tag == DT_RPATH || entry->d_tag == DT_RUNPATH)
            *entry = (ElfW(Dyn)){.d_tag = DT_SYMBOLIC};
    }
    for (ElfW(Verneed) *need = image->needs;; need = (void *)((char *)need + need->vn_next)) {
        if (!is_of_c_library(image->names + need->vn_file))
            need->vn_file = core;
        if (need->vn_next == 0)
            break;
    }
}

/* Each import of this version of glibc then takes what the site's has under that name. */
static void drop_version(const struct image *image, ElfW(Vernaux) * version)
{
    static const char of_c23[] = "__isoc23_";

    version->vna_flags |= VER_FLG_WEAK;
    for (size_t i = 1; i < image->symbol_count; i++) {
        if (image->versions[i] != version->vna_other)
            continue;
        image->versions[i] = VER_NDX_GLOBAL;
        if (starts_with(image->names + image->symbols[i].st_name, of_c23))
            image->symbols[i].st_name += strlen(of_c23);
    }
}

/* A site's glibc may be as old as 2.28. What MPICH takes from later ones has only moved there from
 * other libraries, but for stat() and its kin, which the core has. */
static void drop_new_versions(const struct image *image)
{
    for (ElfW(Verneed) *need = image->needs;; need = (void *)((char *)need + need->vn_next)) {
        ElfW(Vernaux) *version = (void *)((char *)need + need->vn_aux);
        for (size_t i = 0; i < need->vn_cnt; i++) {
            const char *name = image->names + version->vna_name;
            if (starts_with(name, "GLIBC_2.") && strverscmp(name, "GLIBC_2.28") > 0)
                drop_version(image, version);
            version = (void *)((char *)version + version->vna_next);
        }
        if (need->vn_next == 0)
            break;
    }
}

static void write_image(const struct image *image, const char *path)
{
    FILE *file = fopen(path, "w");

    if (!file || fwrite(image->bytes, 1, image->size, file) != image->size || fclose(file) != 0)
        err(1, "cannot write %s", path);
}

static void *load(const char *path)
{
    char *absolute = realpath(path, nullptr);
    void *library = dlopen(absolute ? absolute : path, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        errx(1, "%s, so this MPICH cannot be the carrier" ADVICE, dlerror());
    free(absolute);
    return library;
}

static void print_version(void *carrier, const char *source)
{
    typeof(&PMPI_Get_library_version) get = dlsym(carrier, "PMPI_Get_library_version");
    char text[MPI_MAX_LIBRARY_VERSION_STRING], version[24];
    int length;

    if (!get || !dlsym(carrier, "PMPI_Isend_c") || get(text, &length) != MPI_SUCCESS
        || sscanf(text, "MPICH Version: %23s", version) != 1)
        errx(1, "%s is too old, or no MPICH" ADVICE, source);
    puts(version);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: seal LIBMPI CORE CARRIER");

    struct image image = {.path = argv[1]};
    read_image(&image);
    find_sections(&image);
    rename_imports(&image);
    rename_libraries(&image);
    drop_new_versions(&image);
    write_image(&image, argv[3]);
    free(image.bytes);
    load(argv[2]);
    print_version(load(argv[3]), argv[1]);
    return 0;
}
