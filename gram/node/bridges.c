#include "gram/node/bridges.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"

#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

/* How a library is told which interfaces to use. */
struct choice {
    const char *variable, *setting; /* how they start, in the environment and in a file */
    const char *folder_variable;    /* names a folder that holds `name` */
    const char *name, *in_home;     /* the file's name, and its folder in the user's home */
    const char *in_prefix; /* a pattern for its path, from where the library is installed */
};

static const struct choice ucx = {"UCX_NET_DEVICES=", "UCX_NET_DEVICES", "UCX_CONFIG_DIR",
                                  "ucx.conf",         "ucx.conf",        "etc/ucx/ucx.conf"};
static const struct choice open_mpi = {
    "OMPI_MCA_btl_tcp_if_",     "btl_tcp_if_",
    "OPAL_SYSCONFDIR",          "openmpi-mca-params.conf",
    ".openmpi/mca-params.conf", "etc/{,openmpi*/}openmpi-mca-params.conf"};

/* Append the paths that match `pattern`, which this frees. */
static void find_paths(char *pattern, struct strv *paths)
{
    glob_t found = {};

    if (glob(pattern, GLOB_BRACE, nullptr, &found) == 0)
        strv_add_all(paths, found.gl_pathv);
    globfree(&found);
    free(pattern);
}

/* A bridge that leads off the node has a port on a card, or on a bond or a VLAN. */
static bool is_inner_bridge(const char *name)
{
    struct strv marks = {}, uplinks = {};

    find_paths(xasprintf("/sys/class/net/%s/bridge", name), &marks);
    if (marks.count)
        find_paths(xasprintf("/sys/class/net/%s/lower_*/{device,lower_*}", name), &uplinks);
    bool is_inner = marks.count && !uplinks.count;
    strv_clear(&uplinks);
    strv_clear(&marks);
    return is_inner;
}

/* Returns whether any of the `others` leads off the node. */
static bool list_interfaces(struct strv *bridges, struct strv *others)
{
    struct ifaddrs *all = nullptr;
    bool leads_out = false;

    getifaddrs(&all);
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        int family = one->ifa_addr ? one->ifa_addr->sa_family : AF_UNSPEC;
        if (family != AF_INET || !(one->ifa_flags & IFF_UP))
            continue;
        bool is_inner = is_inner_bridge(one->ifa_name);
        strv_add(is_inner ? bridges : others, one->ifa_name);
        leads_out |= !is_inner && !(one->ifa_flags & IFF_LOOPBACK);
    }
    freeifaddrs(all);
    return leads_out;
}

static bool file_has_setting(const char *path, const char *setting)
{
    struct error ignored;
    char *text = file_read_text(path, 1 << 20, &ignored), *rest = text;
    bool has = false;

    for (const char *line; !has && (line = strsep(&rest, "\n"));)
        has = text_after(line + strspn(line, " \t"), setting);
    free(text);
    return has;
}

/* A library's installation is the one that holds the program's MPI, or one that a module has put in
 * the search paths. */
static void list_files(const struct choice *choice, const struct strv *environment,
                       const char *mpi_library, struct strv *files)
{
    const char *home = strv_get(environment, "HOME"), *programs = strv_get(environment, "PATH");
    const char *libraries = strv_get(environment, "LD_LIBRARY_PATH");
    const char *named = strv_get(environment, choice->folder_variable);
    struct strv folders = {};

    if (home)
        strv_take(files, path_join(home, choice->in_home));
    if (named)
        strv_take(files, path_join(named, choice->name));
    strv_add(&folders, "/etc");
    if (mpi_library)
        strv_take(&folders, path_parent(mpi_library));
    strv_split(&folders, programs ? programs : "", ":");
    strv_split(&folders, libraries ? libraries : "", ":");
    for (size_t i = 0; i < folders.count; i++)
        find_paths(xasprintf("%s/../%s", folders.items[i], choice->in_prefix), files);
    strv_clear(&folders);
}

static bool is_chosen(const struct choice *choice, const struct strv *environment,
                      const char *mpi_library)
{
    struct strv files = {};
    bool is = false;

    for (size_t i = 0; !is && i < environment->count; i++)
        is = text_after(environment->items[i], choice->variable);
    if (!is)
        list_files(choice, environment, mpi_library, &files);
    for (size_t i = 0; !is && i < files.count; i++)
        is = file_has_setting(files.items[i], choice->setting);
    strv_clear(&files);
    return is;
}

static void set_list(struct strv *environment, const char *name, const struct strv *items)
{
    char *list = xstrdup(items->items[0]);

    for (size_t i = 1; i < items->count; i++)
        replace_text(&list, xasprintf("%s,%s", list, items->items[i]));
    strv_set(environment, name, list);
    free(list);
}

/* An older UCX takes only a list of what to use, so that must name InfiniBand's and RoCE's ports
 * too, as DEVICE:PORT. */
static void steer_ucx(struct strv *environment, struct strv *devices)
{
    struct strv ports = {};

    find_paths(xstrdup("/sys/class/infiniband/*/ports/*"), &ports);
    for (size_t i = 0; i < ports.count; i++) {
        const char *device = ports.items[i] + strlen("/sys/class/infiniband/");
        strv_take(devices,
                  xasprintf("%.*s:%s", (int)strcspn(device, "/"), device, basename(device)));
    }
    set_list(environment, "UCX_NET_DEVICES", devices);
    /* It would warn of each that is down, or that it has no transport for. */
    if (!strv_get(environment, "UCX_WARN_INVALID_CONFIG"))
        strv_set(environment, "UCX_WARN_INVALID_CONFIG", "n");
    strv_clear(&ports);
}

void bridges_avoid(struct strv *environment, const char *mpi_library)
{
    struct strv bridges = {}, others = {};

    if (list_interfaces(&bridges, &others) && bridges.count) {
        if (!is_chosen(&ucx, environment, mpi_library))
            steer_ucx(environment, &others);
        /* The list replaces Open MPI's own, which has loopback. */
        strv_add(&bridges, "127.0.0.1/8");
        if (!is_chosen(&open_mpi, environment, mpi_library))
            set_list(environment, "OMPI_MCA_btl_tcp_if_exclude", &bridges);
    }
    strv_clear(&others);
    strv_clear(&bridges);
}
