#include "gram/manager/launch.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"
#include "common/wire.h"
#include "gram/backend/backend.h"
#include "gram/manager/door.h"
#include "gram/node_protocol.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int launch_place(const struct manager *manager, struct allocation *allocation, struct error *err)
{
    allocation->service = manager->start.service;
    allocation->subjobs = manager->start.submission->subjobs;
    allocation->subjob_count = manager->plan->subjob_count;
    allocation->account_folder = manager->start.login->folder;
    return allocation->service->backend->place(allocation, err);
}

/* NULL if nodes are to find it themselves. */
static const char *head_address(const struct agent_config *config)
{
    const char *host = config->listen_host;

    if (config->lan_address)
        return config->lan_address;
    return host && strcmp(host, "0.0.0.0") != 0 && strcmp(host, "::") != 0 ? host : NULL;
}

static json_t *write_briefing(const struct manager *manager)
{
    const struct backend *backend = manager->start.service->backend;

    return json_pack(
        "{ss ss ss so so sf sb si so ss?}", "version", PACKAGE_VERSION, "job", manager->name.text,
        "key", manager->node_key, "run_folder", json_bytes(manager->run_folder), "temporary_folder",
        json_bytes(words_get(&manager->config->environment, "TMPDIR")), "lease",
        manager->plan->lease, "local", backend->is_local, "port", manager->start.login->port,
        "head", json_text(head_address(manager->config)), "head_variable", backend->head_variable);
}

/* Our ends go to the door and the slots, and the helper's to `theirs`. Returns how many were made.
 */
static size_t make_local_sockets(struct manager *manager, struct slots *slots, int *theirs,
                                 size_t wanted)
{
    for (size_t i = 0; i < wanted; i++) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return i;
        /* Unlike TCP's, these buffers do not grow by themselves. */
        for (size_t end = 0; end < 2; end++)
            setsockopt(pair[end], SOL_SOCKET, SO_SNDBUF, &(int){1 << 20}, sizeof(int));
        if (i == 0)
            door_admit_helper(manager->door, wire_open(manager->loop, pair[0], NULL));
        else
            slots_connect(slots, i - 1, pair[0]);
        theirs[i] = pair[1];
    }
    return wanted;
}

static int start_with_sockets(struct manager *manager, struct allocation *allocation,
                              struct slots *slots, struct error *err)
{
    const struct backend *backend = allocation->service->backend;
    size_t wanted = backend->is_local ? 1 + slots_socket_count(slots) : 0;
    int *sockets = xcalloc(wanted, sizeof *sockets);
    size_t made = make_local_sockets(manager, slots, sockets, wanted);

    allocation->local_sockets = sockets;
    allocation->local_socket_count = made;
    int result = made < wanted ? error_set(err,
                                           "cannot make sockets for %zu ranks: %m; ask for "
                                           "fewer, or have the site raise its limit",
                                           wanted - 1)
                               : backend->start(allocation, err);
    for (size_t i = 0; i < made; i++)
        close(sockets[i]);
    free(sockets);
    return result;
}

int launch_helpers(struct manager *manager, struct allocation *allocation, struct slots *slots,
                   struct error *err)
{
    char *helper = path_of_component(NODE_PROGRAM, err);
    struct words environment = {0};

    if (!helper)
        return -1;
    if (allocation->service->backend->is_local)
        process_adopt_orphans();
    words_add_all(&environment, environ);
    for (size_t i = 0; i < manager->config->environment.count; i++)
        words_put(&environment, manager->config->environment.items[i]);
    json_t *briefing = write_briefing(manager);
    allocation->helper = helper;
    allocation->environment = environment.items;
    allocation->briefing = briefing;
    int result = start_with_sockets(manager, allocation, slots, err);
    json_decref(briefing);
    words_clear(&environment);
    free(helper);
    return result;
}
