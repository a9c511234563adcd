#include "common/util/own_program.h"

#include "common/util/memory.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Where OWN_PROGRAM_REAL is in the path that the loader was given; nullptr if the kernel ran us. */
static const char *find_real(void)
{
    const char *path = program_invocation_name, *name = strrchr(path, '/');
    const size_t length = strlen(OWN_PROGRAM_REAL);

    if (!name || getauxval(AT_BASE) || (size_t)(name + 1 - path) < length)
        return nullptr;
    const char *real = name + 1 - length;
    return strncmp(real, OWN_PROGRAM_REAL, length) == 0 ? real : nullptr;
}

/* ps would show the loader's name. */
[[gnu::constructor]] static void take_own_name(void)
{
    if (find_real())
        prctl(PR_SET_NAME, program_invocation_short_name);
}

const char *own_program_file(void)
{
    return find_real() ? program_invocation_name : "/proc/self/exe";
}

char *own_program_folder(void)
{
    const char *real = find_real();
    char path[PATH_MAX] = "";

    if (real)
        return xstrndup(program_invocation_name, (size_t)(real - program_invocation_name));
    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        return nullptr;
    return xstrndup(path, (size_t)(strrchr(path, '/') - path));
}
