/* gridrun-start: stands under a program's name in a runtime or a bundle, and runs the real one,
 * which is in .real/ beside it, with the libraries that came along.
 *
 * The C library came along too, but is used only where the host's own is older. The host's name
 * service modules, and whatever it preloads, are built for its own, and a newer one serves them as
 * well. An older one would not. */
#include "common/util/own_program.h"

#include <err.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_GRIDRUN = 125 };

static char *join(const char *first, const char *second, const char *third)
{
    char *text;

    if (asprintf(&text, "%s%s%s", first, second, third) < 0)
        err(EXIT_GRIDRUN, "cannot start");
    return text;
}

int main(int argc, char **argv)
{
    char folder[PATH_MAX] = "", version[16], loader[256];

    if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0)
        err(EXIT_GRIDRUN, "cannot read /proc/self/exe");
    char *name = strrchr(folder, '/');
    *name++ = '\0';
    const char *root = folder;
    if (access(join(root, "/libc/about", ""), F_OK) < 0)
        root = join(folder, "/../libexec/gridrun", "");
    FILE *about = fopen(join(root, "/libc/about", ""), "re");
    if (!about || fscanf(about, "glibc %15s %255s", version, loader) != 2)
        errx(EXIT_GRIDRUN, "%s is incomplete; remove it, or unpack it again", folder);

    bool is_too_old = strverscmp(gnu_get_libc_version(), version) < 0;
    /* A link under a program's other name, as mpiexec is of gridrun, stands in .real/ too. */
    char *called = join(folder, OWN_PROGRAM_REAL, argc > 0 ? basename(argv[0]) : name),
         target[NAME_MAX + 1] = "";
    bool is_alias = readlink(called, target, sizeof target - 1) > 0 && strcmp(target, name) == 0;
    char *libraries = join(root, "/lib", "");
    char *start[] = {is_too_old ? join(root, "/libc/", basename(loader)) : loader, "--library-path",
                     is_too_old ? join(root, "/libc:", libraries) : libraries,
                     is_alias ? called : join(folder, OWN_PROGRAM_REAL, name)};
    char *arguments[sizeof start / sizeof *start + (size_t)argc];
    memcpy(mempcpy(arguments, start, sizeof start), argv + 1, (size_t)argc * sizeof *argv);
    execv(arguments[0], arguments);
    err(EXIT_GRIDRUN, "cannot run %s", arguments[0]);
}
