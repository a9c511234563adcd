#include "gram/node/executable.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gass/mpi_kinds.h"
#include "protocol/event.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { FIRST_LINE_MAX = 256 };

extern const ElfW(Ehdr) __ehdr_start; // NOLINT: the linker's name for our own header

struct image {
    const char *path, *bytes;
    size_t size;
};

static int check_file(const char *path, struct error *err)
{
    struct stat status;

    if (stat(path, &status) < 0) {
        error_format(
            err, "cannot find the program %s: %m; correct the path, or send it with -stage", path);
        return errno == EACCES ? EXIT_CANNOT_EXECUTE : EXIT_NOT_FOUND;
    }
    if (!S_ISREG(status.st_mode))
        error_format(err, "cannot execute %s: it is not a file", path);
    else if (access(path, X_OK) < 0)
        error_format(err, "cannot execute %s: %m; check its mode, and how its disk is mounted",
                     path);
    else
        return 0;
    return EXIT_CANNOT_EXECUTE;
}

int executable_find(const char *name, const char *directory, bool directory_first,
                    const struct strv *environment, char **path, struct error *err)
{
    const char *search = strv_get(environment, "PATH");
    struct strv folders = {};

    if (strchr(name, '/'))
        return check_file(*path = path_join(directory, name), err);
    if (directory_first)
        strv_add(&folders, ".");
    strv_split(&folders, search ? search : "", ":");
    strv_add(&folders, ".");
    for (size_t i = 0; !*path && i < folders.count; i++) {
        char *folder = path_join(directory, folders.items[i]), *candidate = path_join(folder, name);
        if (check_file(candidate, err) == 0)
            *path = xstrdup(candidate);
        free(candidate);
        free(folder);
    }
    strv_clear(&folders);
    if (*path)
        return 0;
    error_format(err, "cannot find the program %s in %s", name, search ? search : "an empty PATH");
    if (text_after(name, "python"))
        error_format(err, "%s; send a conda environment with --software, or load one with --setup",
                     err->text);
    else
        error_format(err, "%s; give its path, or write ./%s to send yours", err->text, name);
    return EXIT_NOT_FOUND;
}

static int check_interpreter(const struct image *image, const char *start, size_t room,
                             struct error *err)
{
    char *line = xstrndup(start, room < FIRST_LINE_MAX ? room : FIRST_LINE_MAX);
    char *interpreter = line + strspn(line, " \t");
    int code = EXIT_CANNOT_EXECUTE;

    interpreter[strcspn(interpreter, "\n")] = '\0';
    bool has_return = strchr(interpreter, '\r');
    interpreter[strcspn(interpreter, " \t")] = '\0';
    if (has_return)
        error_format(err, "cannot execute %s: it has Windows line ends; convert it with dos2unix",
                     basename(image->path));
    else if (access(interpreter, X_OK) < 0)
        error_format(err, "cannot execute %s: it needs %s, which this node lacks",
                     basename(image->path), interpreter);
    else
        code = 0;
    free(line);
    return code;
}

static int check_elf(const struct image *image, bool routes, struct error *err)
{
    const ElfW(Ehdr) *header = (const void *)image->bytes;
    struct utsname system = {};

    if (memcmp(header->e_ident, __ehdr_start.e_ident, EI_DATA + 1) != 0
        || header->e_machine != __ehdr_start.e_machine) {
        uname(&system);
        error_format(err,
                     "cannot execute %s: it was built for another architecture than this "
                     "node's %s; build it for this site",
                     basename(image->path), system.machine);
        return EXIT_CANNOT_EXECUTE;
    }
    for (size_t i = 0; i < header->e_phnum && header->e_phoff < image->size; i++) {
        ElfW(Phdr) segment;
        size_t at = header->e_phoff + i * sizeof segment;
        if (at + sizeof segment > image->size)
            break;
        memcpy(&segment, image->bytes + at, sizeof segment);
        if (segment.p_type == PT_INTERP && segment.p_offset < image->size)
            return check_interpreter(image, image->bytes + segment.p_offset,
                                     image->size - segment.p_offset, err);
    }
    return mpi_check_file(image->path, routes, true, err) < 0 ? EXIT_GRIDRUN : 0;
}

static int check_image(const struct image *image, bool routes, struct error *err)
{
    if (image->size >= sizeof(ElfW(Ehdr)) && memcmp(image->bytes, ELFMAG, SELFMAG) == 0)
        return check_elf(image, routes, err);
    if (image->size > 2 && memcmp(image->bytes, "#!", 2) == 0)
        return check_interpreter(image, image->bytes + 2, image->size - 2, err);
    error_format(err,
                 "cannot execute %s: it is neither a Linux program nor a script; a script must "
                 "start with a line such as #!/bin/sh",
                 basename(image->path));
    return EXIT_CANNOT_EXECUTE;
}

int executable_check(const char *path, bool routes, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    /* A program may be executable without being readable. */
    if (fd < 0)
        return 0;
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return size ? 0 : check_image(&(struct image){path, "", 0}, routes, err);
    int code = check_image(&(struct image){path, bytes, size}, routes, err);
    munmap(bytes, size);
    return code;
}

bool executable_is_script(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char start[2];

    if (fd < 0)
        return false;
    bool is_script = read(fd, start, sizeof start) == sizeof start && !memcmp(start, "#!", 2);
    close(fd);
    return is_script;
}
