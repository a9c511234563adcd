#include "gass/libraries.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/own_program.h"
#include "common/util/subprocess.h"
#include "common/util/text.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

enum { LISTING_MAX = 4 << 20 };

struct loader {
    char path[256];
};

/* The program's ELF interpreter; empty if it names none. */
static struct loader read_loader(const char *program)
{
    int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct loader loader = {""};
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;

    if (fd < 0)
        return loader;
    bool is_elf = read(fd, &header, sizeof header) == sizeof header
                  && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    for (size_t i = 0; is_elf && i < header.e_phnum && !loader.path[0]; i++) {
        if (pread(fd, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment))
            != sizeof segment)
            break;
        if (segment.p_type == PT_INTERP)
            (void)!pread(fd, loader.path, sizeof loader.path - 1, (off_t)segment.p_offset);
    }
    close(fd);
    return loader;
}

/* "\tNAME => PATH (ADDRESS)", "\tNAME => not found", or
 * "PROGRAM: PATH: version `VERSION' not found (required by ...)". */
static void read_line(char *line, struct libraries *libraries)
{
    static const char arrow[] = " => ", version_mark[] = ": version `";
    char *path = line[0] == '\t' ? strstr(line, arrow) : nullptr;
    char *version = strstr(line, version_mark);

    if (path) {
        *path = '\0';
        path += strlen(arrow);
        char *address = strrchr(path, '(');
        if (address && address > path) {
            address[-1] = '\0';
            strv_set(&libraries->found, line + 1, path);
            return;
        }
        for (size_t i = 0; i < libraries->missing.count; i++)
            if (strcmp(libraries->missing.items[i], line + 1) == 0)
                return;
        strv_add(&libraries->missing, line + 1);
    } else if (version) {
        *version = '\0';
        version += strlen(version_mark);
        version[strcspn(version, "'")] = '\0';
        strv_set(&libraries->outdated, basename(line), version);
    }
}

static char *ask_loader(char *loader, char *program, const char *directory, char **environment)
{
    const int fds[] = {PROCESS_NULL, PROCESS_CAPTURE, PROCESS_CAPTURE};
    const struct process_spec spec = {.arguments = (char *[]){loader, program, nullptr},
                                      .environment = environment,
                                      .directory = directory,
                                      .fds = fds,
                                      .fd_count = COUNT_OF(fds)};
    struct error ignored;
    int status;

    return subprocess_run(&spec, LISTING_MAX, &status, &ignored);
}

void libraries_list(const char *program, const char *directory, char *const *environment,
                    struct libraries *libraries)
{
    /* Any other loader might be the user's own code, or run the program when asked to list. */
    struct loader loader = read_loader(program);
    if (!loader.path[0] || strcmp(loader.path, read_loader(own_program_file()).path) != 0)
        return;

    char *real = realpath(program, nullptr); /* so that $ORIGIN is as in a real run */
    struct strv asking = {}, lines = {};
    strv_add_all(&asking, environment);
    strv_unset(&asking, "LD_AUDIT");
    strv_unset(&asking, "LD_PRELOAD");
    strv_unset(&asking, "LD_WARN");
    strv_set(&asking, "LD_TRACE_LOADED_OBJECTS", "1");
    char *listing = real ? ask_loader(loader.path, real, directory, asking.items) : nullptr;
    strv_split(&lines, listing ? listing : "", "\n");
    for (size_t i = 0; i < lines.count; i++)
        read_line(lines.items[i], libraries);
    strv_clear(&lines);
    strv_clear(&asking);
    free(listing);
    free(real);
}

const char *libraries_find(const struct libraries *libraries, const char *prefix)
{
    for (size_t i = 0; i < libraries->found.count; i++)
        if (text_after(libraries->found.items[i], prefix))
            return strchr(libraries->found.items[i], '=') + 1;
    for (size_t i = 0; i < libraries->missing.count; i++)
        if (text_after(libraries->missing.items[i], prefix))
            return "";
    return nullptr;
}

bool library_is_of_the_system(const char *name)
{
    static const char *const parts[] = {"ld-",        "libc.",    "libdl.",
                                        "libm.",      "libmvec.", "libpthread.",
                                        "libresolv.", "librt.",   "libutil."};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (text_after(name, parts[i]))
            return true;
    return false;
}

void libraries_clear(struct libraries *libraries)
{
    strv_clear(&libraries->found);
    strv_clear(&libraries->missing);
    strv_clear(&libraries->outdated);
}
