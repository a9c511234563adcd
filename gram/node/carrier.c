#include "gram/node/carrier.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/mpi_kinds.h"
#include "gram/node/linkage.h"
#include "transport/gateway/rank_contract.h"

#include <gnu/libc-version.h>
#include <string.h>
#include <sys/utsname.h>

static const double FETCH_SECONDS = 600;

struct carrier {
    struct node *node;
    char *path;
    bool is_there;
    struct receiver *receiver;
    struct task *deadline;
};

static char *read_version(void)
{
    struct error ignored;
    char *front = path_of_component(RANK_FRONT_NAME, &ignored);
    char *path = front ? path_of_component(RANK_CARRIER_NAME, &ignored) : nullptr;
    char *version = mpi_read_mpich_version(path);

    free(path);
    free(front);
    return version;
}

struct node_carrier carrier_describe(void)
{
    struct utsname system = {};

    uname(&system);
    return (struct node_carrier){.version = read_version(),
                                 .machine = xstrdup(system.machine),
                                 .libc = xstrdup(gnu_get_libc_version())};
}

static void arrived(void *context, enum delivery outcome, const char *why)
{
    struct carrier *carrier = context;

    task_cancel(carrier->deadline);
    carrier->is_there = outcome == DELIVERY_DONE;
    if (!carrier->is_there)
        node_fail(carrier->node, REASON_STAGING, EXIT_GRIDRUN,
                  "cannot fetch the submit host's carrier: %s; install one build of gridrun at "
                  "all sites",
                  outcome == DELIVERY_ABSENT ? "it has none" : why);
    node_wake(carrier->node);
}

static void give_up(void *carrier)
{
    arrived(carrier, DELIVERY_FAILED, "it has not come in time");
}

struct carrier *carrier_obtain(struct node *node, const char *version)
{
    struct carrier *carrier = xcalloc(1, sizeof *carrier);
    char *own = version ? read_version() : nullptr;
    struct error err;

    carrier->node = node;
    if (version && (!own || strcmp(own, version) != 0)) {
        carrier->path = path_join(node->folder, RANK_CARRIER_NAME);
        carrier->deadline = task_create(node->loop, give_up, carrier);
        task_after(carrier->deadline, FETCH_SECONDS);
        carrier->receiver = linkage_fetch(node, node->orders->runs[0].subjob, RANK_CARRIER_NAME,
                                          carrier->path, arrived, carrier);
    } else if ((carrier->path = path_of_component(RANK_CARRIER_NAME, &err))) {
        carrier->is_there = true;
        node_wake(node);
    } else {
        node_fail(node, REASON_SITE, EXIT_GRIDRUN, "%s", err.text);
    }
    free(own);
    return carrier;
}

const char *carrier_path(const struct carrier *carrier)
{
    return carrier->is_there ? carrier->path : nullptr;
}

void carrier_destroy(struct carrier *carrier)
{
    if (!carrier)
        return;
    receiver_destroy(carrier->receiver);
    task_destroy(carrier->deadline);
    free(carrier->path);
    free(carrier);
}
