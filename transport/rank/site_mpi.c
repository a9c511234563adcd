#include "transport/rank/site_mpi.h"

#include "transport/rank/rank_process.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

/* No MPI has a longer answer than MPICH. */
enum { VERSION_TEXT_MAX = 8192 };

static void receive(int socket, void *place, size_t size)
{
    for (ssize_t got; size; place = (char *)place + got, size -= (size_t)got) {
        while ((got = recv(socket, place, size, 0)) < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            process_fail("the rank lost its connection to gridrun; see that the program keeps "
                         "PMI_FD and the descriptors that it inherits");
    }
}

/* Make "MPICH 4.0.2" of "MPICH Version:\t4.0.2\n...", and "Open MPI v4.1.4" of "Open MPI v4.1.4,
 * package: ...". */
static void shorten(char *text, char *name, size_t size)
{
    char *rest;
    size_t used = 0;

    text[strcspn(text, ",\n")] = '\0';
    for (char *word = strtok_r(text, " \t:", &rest); word && used < size;
         word = strtok_r(nullptr, " \t:", &rest))
        if (strcasecmp(word, "Version") != 0)
            used += (size_t)snprintf(name + used, size - used, used ? " %s" : "%s", word);
}

/* Any MPI answers this before it has started. */
static void read_version(void *(*find)(const char *symbol), char text[static VERSION_TEXT_MAX])
{
    int (*get_version)(char *, int *) = find("PMPI_Get_library_version");
    int length;

    if (!get_version || get_version(text, &length) != 0)
        snprintf(text, VERSION_TEXT_MAX, "an unknown MPI");
}

/* Send a request that names the MPI. Returns false if a wrapper took the socket away. */
static bool declare(struct rank_request request, char *version)
{
    const int socket = process_descriptor("PMI_FD");
    char answer;

    shorten(version, request.value, sizeof request.value);
    if (send(socket, &request, sizeof request, MSG_NOSIGNAL) != sizeof request)
        return false;
    receive(socket, &answer, 1);
    return true;
}

/* The variables are in MPICH's order of precedence. If a file chooses another module, the node
 * helper stops the exchange of addresses. */
static const char *chosen_netmod(void)
{
    static const char *const variables[] = {"MPIR_CVAR_CH4_NETMOD", "MPIR_PARAM_CH4_NETMOD",
                                            "MPICH_CH4_NETMOD"};

    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *netmod = getenv(variables[i]);
        if (netmod)
            return netmod;
    }
    return "";
}

bool site_mpi_uses_ucx(const char *version, char why[static SITE_MPI_WHY_MAX])
{
    static const char label[] = "Device:";
    const char *line = strstr(version, label);
    char device[64] = "unknown", first[64] = "ucx";
    const char *netmod = *chosen_netmod() ? chosen_netmod() : first;

    why[0] = '\0';
    if (line)
        sscanf(line + strlen(label), " %63[^\n]", device);
    sscanf(device, "ch4:%63[a-z]", first);
    /* None of gridrun's libraries has this function. */
    if (!strstr(device, "ucx") || !process_find("ucp_get_version", "libucp.so.0"))
        snprintf(why, SITE_MPI_WHY_MAX,
                 "the program's MPI does not use UCX as a shared library (its device is %s), so "
                 "its messages cannot be routed; give --mpi carried",
                 device);
    else if (strcasecmp(netmod, "ucx") != 0)
        snprintf(why, SITE_MPI_WHY_MAX,
                 "MPICH is set to use its %.63s network module, whose messages cannot be routed; "
                 "set MPIR_CVAR_CH4_NETMOD=ucx",
                 netmod);
    return !why[0];
}

/* The file of the PMIx library that this MPI was linked with, or nullptr. An MPICH that has PMIx
 * within itself also has PMI-1. */
static const char *find_linked_pmix(const Dl_info *mpi)
{
    void *library = dlopen(mpi->dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    Dl_info pmix;

    if (!library)
        return nullptr;
    bool found = dladdr(dlsym(library, "PMIx_Init"), &pmix) && pmix.dli_fbase != mpi->dli_fbase;
    dlclose(library);
    return found ? pmix.dli_fname : nullptr;
}

static void ask_for_pmix(int socket, const char *library)
{
    struct rank_page *page = process_page();
    const char *search = getenv("LD_LIBRARY_PATH");
    const struct rank_request request = {.verb = RANK_PMIX};
    char *path = realpath(library, nullptr);
    uint32_t size;

    snprintf(page->pmix.library, sizeof page->pmix.library, "%s", path ? path : library);
    snprintf(page->pmix.search, sizeof page->pmix.search, "%s", search ? search : "");
    free(path);
    send(socket, &request, sizeof request, MSG_NOSIGNAL);
    receive(socket, &size, sizeof size);
    char *variables = process_allocate(size);
    receive(socket, variables, size);
    for (char *entry = variables, *next; entry < variables + size; entry = next) {
        char *equals = strchr(entry, '=');
        next = entry + strlen(entry) + 1;
        if (equals) {
            *equals = '\0';
            setenv(entry, equals + 1, 1);
        }
    }
    free(variables);
}

static void take_place(const char *rank_variable, const char *size_variable)
{
    const char *rank = getenv(rank_variable);

    if (rank)
        setenv("PMI_RANK", rank, 1);
    const char *size = getenv(size_variable);
    if (size)
        setenv("PMI_SIZE", size, 1);
}

/* Open MPI reads its settings before it starts if the program uses MPI_T, or is ompi_info. */
[[gnu::constructor]] static void lift_guard_if_linked(void)
{
    if (getenv(RANK_GUARD_VARIABLE) && dlsym(RTLD_DEFAULT, "ompi_mpi_init"))
        unsetenv(RANK_GUARD_VARIABLE);
}

bool site_mpi_admit(void)
{
    unsetenv(RANK_GUARD_VARIABLE);
    if (!process_has_other_launcher())
        return true;
    /* MPICH would prefer the descriptor, which is still the outer rank's. */
    if (getenv("PMI_PORT"))
        unsetenv("PMI_FD");
    return false;
}

void site_mpi_narrow(void)
{
    take_place(RANK_OWN_PREFIX "PMI_RANK", RANK_OWN_PREFIX "PMI_SIZE");
}

void site_mpi_restore(void)
{
    take_place(RANK_CARRIER_PREFIX "PMI_RANK", RANK_CARRIER_PREFIX "PMI_SIZE");
}

void site_mpi_await_mode(void *(*find)(const char *symbol))
{
    char version[VERSION_TEXT_MAX], why[SITE_MPI_WHY_MAX];
    Dl_info mpi;

    read_version(find, version);
    const bool is_routable = dladdr(find("MPIR_Err_create_code"), &mpi) && !find_linked_pmix(&mpi)
                             && site_mpi_uses_ucx(version, why);
    declare((struct rank_request){.verb = RANK_AWAIT_MODE, .key = {is_routable}}, version);
}

void site_mpi_prepare(void *(*find)(const char *symbol), bool will_start)
{
    static bool is_prepared;
    char version[VERSION_TEXT_MAX];
    Dl_info mpi;

    if (is_prepared)
        return;
    is_prepared = true;
    /* These are code, of which the program can hold no copy. */
    void *of_open_mpi = find("ompi_mpi_init"), *of_mpich = find("MPIR_Err_create_code");
    read_version(find, version);
    bool is_declared = declare((struct rank_request){.verb = RANK_NAME_MPI}, version);
    if (!will_start || !dladdr(of_open_mpi ? of_open_mpi : of_mpich, &mpi))
        return;
    const char *pmix = find_linked_pmix(&mpi);
    if (!pmix && !of_open_mpi)
        return;
    if (!is_declared)
        process_fail("MPI would start on its own, and not as one of the job's ranks; keep PMI_FD "
                     "in its environment, and that descriptor open");
    ask_for_pmix(process_descriptor("PMI_FD"), pmix ? pmix : mpi.dli_fname);
    /* MPICH 5 fails if it sees two kinds of launcher. */
    if (!of_open_mpi)
        unsetenv("PMI_SIZE");
}
