#include "gass/mpi_kinds.h"

#include "common/util/memory.h"
#include "common/util/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

const struct mpi_kind mpi_kinds[] = {
    {"the standard MPI ABI",
     {"libmpi_abi."},
     .routed_refusal = "whose messages cannot be routed; rebuild it without libmpi_abi"},
    {"Open MPI",
     {"libmpi.so.40"},
     .before_version = "Open MPI",
     .needs_carrier = true,
     .is_rooted = true,
     /* The first stops version 4 only if it has no launcher. Version 5 has no such setting, so the
      * second always stops it, unless gridrun's library takes it away. */
     .guards = {"OMPI_MCA_ess_singleton_server=file:/gridrun/needs/LD_PRELOAD/kept/in/scripts",
                "OMPI_MCA_part=gridrun_needs_LD_PRELOAD_kept_in_scripts_and_no_ctypes"},
     /* The first three keep version 4 from taking a scheduler's variables for its launcher's. The
      * server has only what the ranks exchange in a fence. */
     .with_pmix = {"OMPI_MCA_schizo=ompi", "OMPI_MCA_ess=pmi",
                   "OMPI_MCA_pmix=^s1,s2,cray,flux,isolated", "OMPI_MCA_pmix_base_async_modex=0",
                   "OMPI_MCA_pmix_base_collect_data=1"},
     .when_crowded = {"OMPI_MCA_mpi_oversubscribe=1"},
     .folder_names = {"OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_btl_sm_backing_directory"}},
    {"Open MPI before 3.0",
     {"libmpi.so"},
     .companion = "libopen-pal.",
     .refusal = "which gridrun cannot start; build the program with a later one"},
    {"Intel MPI with 64-bit integers",
     {"libmpi_ilp64."},
     .routed_refusal = "whose messages cannot be routed; rebuild it without -ilp64"},
    {"Cray MPICH",
     {"libmpi_gnu", "libmpi_cray", "libmpi_intel", "libmpi_nvidia", "libmpi_amd", "libmpi_aocc"},
     .needs_carrier = true},
    {"Intel MPI",
     {"libmpi.so"},
     .mark = "Intel(R) MPI Library %s",
     .before_version = "Intel(R) MPI Library %s",
     .unwanted = "I_MPI_PMI_LIBRARY"},
    {"MVAPICH", {"libmpi.so", "libmpich."}, .mark = "MVAPICH Version:"},
    {"MVAPICH2", {"libmpi.so", "libmpich."}, .mark = "MVAPICH2 Version"},
    {"MPICH", {"libmpich.", "libmpi.so"}, .mark = nullptr},
    {},
};

struct bytes {
    const char *start;
    size_t size;
};

static const char *find_text(struct bytes within, const char *text)
{
    return within.size ? memmem(within.start, within.size, text, strlen(text)) : nullptr;
}

static bool read_section(struct bytes file, size_t index, ElfW(Shdr) * section)
{
    const ElfW(Ehdr) *header = (const void *)file.start;
    size_t at = header->e_shoff + index * sizeof *section;

    if (index >= header->e_shnum || at > file.size - sizeof *section)
        return false;
    memcpy(section, file.start + at, sizeof *section);
    return true;
}

/* Empty if the file has no such section, or no table of them. */
static struct bytes find_section(struct bytes file, const char *wanted)
{
    const size_t length = strlen(wanted) + 1;
    ElfW(Shdr) names, section;

    if (file.size < sizeof(ElfW(Ehdr)) + sizeof section || memcmp(file.start, ELFMAG, SELFMAG) != 0
        || !read_section(file, ((const ElfW(Ehdr) *)file.start)->e_shstrndx, &names))
        return (struct bytes){};
    for (size_t i = 0; read_section(file, i, &section); i++) {
        size_t name = names.sh_offset + section.sh_name;
        if (name <= file.size - length && memcmp(file.start + name, wanted, length) == 0
            && section.sh_offset <= file.size && section.sh_size <= file.size - section.sh_offset)
            return (struct bytes){file.start + section.sh_offset, section.sh_size};
    }
    return (struct bytes){};
}

/* The constants are a twentieth of the file. If they cannot be found, all of it is given. */
static struct bytes find_constants(struct bytes file)
{
    struct bytes constants = find_section(file, ".rodata");

    return constants.size ? constants : file;
}

static struct bytes map_file(const char *path)
{
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

    if (fd < 0)
        return (struct bytes){};
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    return start == MAP_FAILED ? (struct bytes){} : (struct bytes){start, size};
}

static void unmap_file(struct bytes file)
{
    if (file.start)
        munmap((void *)file.start, file.size);
}

/* As "4.1", "2021.17" and "5.0.0rc1" are. */
static bool is_version(const char *text, size_t length)
{
    enum { VERSION_MAX = 15 };

    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)text[i]) && text[i] != '.')
            return false;
    return length <= VERSION_MAX && memchr(text, '.', length) && isdigit((unsigned char)text[0]);
}

static struct bytes find_first_version(const char *text, const char *end)
{
    for (size_t length; text < end; text += length + 1) {
        length = strnlen(text, (size_t)(end - text));
        if (is_version(text, length))
            return (struct bytes){text, length};
    }
    return (struct bytes){};
}

/* Libraries export no version, but keep it as a string near one that can be recognized: after it,
 * or in an unoptimized build just before it. */
static struct bytes find_version(struct bytes constants, const char *near)
{
    enum { AFTER = 64 << 10, BEFORE = 4 << 10 };

    if (!near)
        return (struct bytes){};
    size_t at = (size_t)(near - constants.start);
    struct bytes version = find_first_version(near, near + MIN(constants.size - at, AFTER));
    return version.size ? version : find_first_version(near - MIN(at, BEFORE), near);
}

/* MPICH's device, as in "ch4:ucx ofi", whose first network module is the default. */
static const char *find_device(struct bytes constants)
{
    static const char *const devices[] = {"ch4:", "ch3:"};

    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        struct bytes rest = constants;
        for (const char *found; (found = find_text(rest, devices[i]));) {
            if (found > constants.start && !found[-1])
                return found;
            rest = (struct bytes){found + 1, rest.size - (size_t)(found + 1 - rest.start)};
        }
    }
    return nullptr;
}

static bool uses_ucx(struct bytes device, const struct strv *environment)
{
    static const char *const choosers[] = {"MPIR_CVAR_CH4_NETMOD", "MPIR_PARAM_CH4_NETMOD",
                                           "MPICH_CH4_NETMOD"};

    for (size_t i = 0; i < COUNT_OF(choosers); i++) {
        const char *chosen = strv_get(environment, choosers[i]);
        if (chosen && *chosen)
            return strcasecmp(chosen, "ucx") == 0 && find_text(device, "ucx");
    }
    return find_text(device, "ch4:ucx");
}

/* The path of the first of the kind's libraries that the program needs; "" if it is missing. */
static const char *find_library(const struct mpi_kind *kind, const struct libraries *libraries)
{
    if (kind->companion && !libraries_find(libraries, kind->companion))
        return nullptr;
    for (const char *const *soname = kind->sonames; *soname; soname++)
        if (libraries_find(libraries, *soname))
            return libraries_find(libraries, *soname);
    return nullptr;
}

/* Without `constants`, no kind that has a mark is chosen. */
static struct mpi_identity choose_kind(const struct libraries *libraries, struct bytes constants)
{
    for (const struct mpi_kind *kind = mpi_kinds; kind->name; kind++) {
        const char *path = find_library(kind, libraries);
        if (path && (!kind->mark || find_text(constants, kind->mark)))
            return (struct mpi_identity){.kind = kind, .path = *path ? path : nullptr};
    }
    return (struct mpi_identity){};
}

struct mpi_identity mpi_identify(const struct libraries *libraries)
{
    return choose_kind(libraries, (struct bytes){});
}

int mpi_check(const struct libraries *libraries, const char *program, bool routes,
              struct error *err)
{
    const struct mpi_kind *kind = mpi_identify(libraries).kind;

    if (!kind || !(kind->refusal || (routes && kind->routed_refusal)))
        return 0;
    return error_set(err, "%s is linked to %s, %s", program, kind->name,
                     kind->refusal ? kind->refusal : kind->routed_refusal);
}

static int check_static(struct bytes constants, const char *program, bool routes, struct error *err)
{
    bool has_pmi = find_text(constants, "PMI_FD");

    if (has_pmi ? !routes : !find_text(constants, "PMIX_NAMESPACE"))
        return 0;
    return error_set(
        err, "%s has its MPI linked in statically, so %s; link it to a shared MPI library", program,
        has_pmi ? "its messages cannot be routed" : "it cannot be given a PMIx server");
}

/* The names of the libraries that a program needs are among those of its dynamic symbols. */
static void list_needed(struct bytes names, struct strv *needed)
{
    for (size_t at = 0, length; at < names.size; at += length + 1) {
        length = strnlen(names.start + at, names.size - at);
        if (length > strlen("lib") && memcmp(names.start + at, "lib", strlen("lib")) == 0
            && find_text((struct bytes){names.start + at, length}, ".so"))
            strv_take(needed, xstrndup(names.start + at, length));
    }
}

int mpi_check_file(const char *path, bool routes, bool may_carry, struct error *err)
{
    struct bytes file = map_file(path);
    struct libraries libraries = {};

    list_needed(find_section(file, ".dynstr"), &libraries.missing);
    const struct mpi_kind *kind = mpi_identify(&libraries).kind;
    int result = mpi_check(&libraries, basename(path), routes, err);
    if (!find_section(file, ".interp").size && !libraries.missing.count)
        result = check_static(find_section(file, ".rodata"), basename(path), routes, err);
    else if (kind && kind->needs_carrier && routes && !may_carry)
        result = error_set(err,
                           "%s is linked to %s, whose messages cannot be routed directly; leave "
                           "out --mpi direct",
                           basename(path), kind->name);
    libraries_clear(&libraries);
    unmap_file(file);
    return result;
}

struct mpi_identity mpi_inspect(const struct libraries *libraries, const struct strv *environment)
{
    struct bytes file = map_file(mpi_identify(libraries).path), constants = find_constants(file);
    struct mpi_identity mpi = choose_kind(libraries, constants);

    if (!mpi.kind)
        return mpi;
    const char *device = find_device(constants), *anchor = mpi.kind->before_version;
    struct bytes version = find_version(constants, anchor ? find_text(constants, anchor) : device);
    snprintf(mpi.name, sizeof mpi.name, "%s%s%.*s", mpi.kind->name, version.size ? " " : "",
             (int)version.size, version.size ? version.start : "");
    if (device && libraries_find(libraries, "libucp.") && !libraries_find(libraries, "libpmix.")) {
        size_t length = strnlen(device, constants.size - (size_t)(device - constants.start));
        mpi.is_routable = uses_ucx((struct bytes){device, length}, environment);
    }
    unmap_file(file);
    return mpi;
}

char *mpi_read_mpich_version(const char *path)
{
    struct bytes file = map_file(path), constants = find_constants(file);
    struct bytes version = find_version(constants, find_device(constants));
    char *text = version.size ? xstrndup(version.start, version.size) : nullptr;

    unmap_file(file);
    return text;
}

char *mpi_read_needed_libc(const char *path)
{
    struct bytes file = map_file(path), names = find_section(file, ".dynstr");
    char *newest = xstrdup("");

    for (size_t at = 0, length; at < names.size; at += length + 1) {
        length = strnlen(names.start + at, names.size - at);
        const char *version =
            at + length < names.size ? text_after(names.start + at, "GLIBC_") : nullptr;
        if (version && isdigit((unsigned char)*version) && strverscmp(version, newest) > 0)
            replace_text(&newest, xstrdup(version));
    }
    unmap_file(file);
    return newest;
}
