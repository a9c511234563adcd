/* gridrun-tester: the MPI program that gridcheck runs. It links libc only. */
#include "launcher/check/tester/contract.h"
#include "launcher/check/tester/library.h"
#include "launcher/check/tester/tester.h"

#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void tester_fail(const char *format, ...)
{
    struct error why;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, TESTER_FAILURE "%s\n", why.text);
    _exit(EXIT_FAILURE);
}

void *tester_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);

    if (!memory)
        tester_fail("no memory is left; give the ranks more");
    return memory;
}

char *tester_find_command(const char *name)
{
    for (const char *at = getenv("PATH"); at && *(at += strspn(at, ":")); at += strcspn(at, ":")) {
        char *path;
        if (asprintf(&path, "%.*s/%s", (int)strcspn(at, ":"), at, name) < 0)
            break;
        if (access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return nullptr;
}

static void exchange(int rank, int size)
{
    for (int shift = 1; shift < size; shift++) {
        int from = (rank + size - shift) % size, got = -1;
        mpi.Sendrecv(&rank, 1, mpi.ints, (rank + shift) % size, 0, &got, 1, mpi.ints, from, 0,
                     mpi.world, mpi.no_status);
        if (got != from)
            tester_fail("rank %d got wrong data from rank %d", rank, from);
    }
    mpi.Barrier(mpi.world);
    if (rank == 0)
        printf(TESTER_EXCHANGED "%d\n", size);
}

static void print_mpi(void)
{
    char text[VERSION_TEXT_MAX], name[32], version[32], device[8] = "";
    int length;

    mpi.Get_library_version(text, &length);
    if (sscanf(text, "%31s Version: %31s", name, version) == 2)
        printf(TESTER_MPI "%s %s\n", name, version);
    else
        printf(TESTER_MPI "%.*s\n", (int)strcspn(text, ",\n"), text);
    const char *line = strstr(text, "Device:");
    if (line && sscanf(line, "Device: %7s", device) == 1 && strcmp(device, "ch4:ucx") == 0
        && !getenv("PMIX_NAMESPACE"))
        puts(TESTER_ROUTABLE);
}

/* Print the path of BLACS's tester. Debian's builds always run on Debian's MPIs, so they count only
 * if one of those is in use. */
static void print_blacs(const char *library)
{
    bool is_the_systems =
        strncmp(library, "/usr/lib/", 9) == 0 || strncmp(library, "/lib/", 5) == 0;
    const char *debians = mpi.is_open_mpi ? "/usr/lib/*/scalapack/openmpi-tests/xCbtest"
                                          : "/usr/lib/*/scalapack/mpich-tests/xCbtest";
    char *command = tester_find_command("xCbtest");
    glob_t found = {};

    if (command)
        printf(TESTER_BLACS "%s\n", command);
    else if (is_the_systems && !glob(debians, 0, nullptr, &found))
        printf(TESTER_BLACS "%s\n", found.gl_pathv[0]);
    globfree(&found);
    free(command);
}

int main(int argc, char **argv)
{
    const char *command = argc > 1 ? argv[1] : "";
    bool surveys = strcmp(command, "survey") == 0, measures = strcmp(command, "measure") == 0;
    bool is_bare = strcmp(command, "carrier") == 0;
    const char *library = "";
    int rank, size;

    if (!surveys && !measures && !is_bare && strcmp(command, "traffic") != 0)
        tester_fail("this program is for gridcheck's use; see gridcheck --help");
    setlinebuf(stdout);
    if (is_bare)
        library_open_carrier();
    else
        library = library_open();
    mpi.Init(nullptr, nullptr);
    mpi.Comm_rank(mpi.world, &rank);
    mpi.Comm_size(mpi.world, &size);
    if (surveys || measures)
        exchange(rank, size);
    else
        traffic_run();
    if (measures)
        measure_pairs(rank, size);
    if (surveys && rank == 0) {
        print_mpi();
        print_blacs(library);
    }
    mpi.Finalize();
    return 0;
}
