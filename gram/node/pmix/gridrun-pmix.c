/* A PMIx server for one world's ranks on one node: see gram/node/pmi/pmix_lines.h. It is a process
 * of its own, since libpmix has threads and must suit the program's MPI. It links libc only. */
#include "common/util/memory.h"
#include "gram/node/pmi/pmix_lines.h"
#include "gram/node/pmix/exchange.h"
#include "gram/node/pmix/namespace.h"

#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A call of libpmix's that is answered when a fence ends. */
struct pending {
    pmix_modex_cbfunc_t end_fence;
    pmix_info_cbfunc_t end_group;
    void *context;
    size_t group_id;
    pmix_data_array_t members;
    struct attributes result;
};

static struct namespace world;

/* The threads of libpmix are still running, so no exit handler may. */
[[noreturn]] static void fail(const char *why)
{
    fprintf(stderr, "%s\n", why);
    _exit(EXIT_FAILURE);
}

static pmix_status_t client_finalized(const pmix_proc_t *client, void *, pmix_op_cbfunc_t, void *)
{
    exchange_tell("finalize %u", client->rank);
    return PMIX_OPERATION_SUCCEEDED;
}

/* The client gets no answer, and so waits until it is stopped. */
static pmix_status_t client_aborted(const pmix_proc_t *client, void *, int status, const char *,
                                    pmix_proc_t *, size_t, pmix_op_cbfunc_t, void *)
{
    exchange_tell("abort %u %d", client->rank, status);
    return PMIX_SUCCESS;
}

static bool is_everyone(const pmix_proc_t *members, size_t count)
{
    return count == world.size || (count && members[0].rank == PMIX_RANK_WILDCARD);
}

static bool is_all_here(const pmix_proc_t *members, size_t count)
{
    for (size_t i = 0; world.node_count > 1 && i < count; i++)
        if (members[i].rank >= world.size
            || &world.nodes[world.places[members[i].rank].node] != world.here)
            return false;
    return true;
}

/* libpmix may have taken the group's data, and left nullptr. */
static void release_group(void *context)
{
    struct pending *pending = context;

    for (size_t i = 0; i < pending->result.count; i++)
        if (pending->result.items[i].value.type == PMIX_BYTE_OBJECT)
            free(pending->result.items[i].value.data.bo.bytes);
    free(pending->result.items);
    free(pending->members.array);
    free(pending);
}

static void end_pending(void *context, char *data, size_t size)
{
    struct pending *pending = context;
    struct attributes *result = &pending->result;

    if (pending->end_fence) {
        pending->end_fence(PMIX_SUCCESS, data, size, pending->context, free, data);
        free(pending);
        return;
    }
    ATTRIBUTE(result, PMIX_GROUP_CONTEXT_ID, PMIX_SIZE, .size = pending->group_id);
    ATTRIBUTE(result, PMIX_GROUP_MEMBERSHIP, PMIX_DATA_ARRAY, .darray = &pending->members);
    if (size)
        ATTRIBUTE(result, PMIX_GROUP_ENDPT_DATA, PMIX_BYTE_OBJECT, .bo = {data, size});
    else
        free(data);
    pending->end_group(PMIX_SUCCESS, result->items, result->count, pending->context, release_group,
                       pending);
}

/* The helpers have one kind of fence, which waits for every node of the world. */
static pmix_status_t meet(const pmix_proc_t *members, size_t count, const char *data, size_t size,
                          struct pending call)
{
    struct pending *pending = memcpy(xcalloc(1, sizeof call), &call, sizeof call);

    if (is_all_here(members, count))
        end_pending(pending, memcpy(xcalloc(size + 1, 1), size ? data : "", size), size);
    else if (!is_everyone(members, count)
             || !exchange_enter(world.helper, data, size, end_pending, pending))
        fail("the program made a communicator from a session's group that spans nodes but is not "
             "the whole job; split a communicator of the whole job instead, or give --mpi carried");
    return PMIX_SUCCESS;
}

static pmix_status_t fence(const pmix_proc_t *members, size_t count, const pmix_info_t *, size_t,
                           char *data, size_t size, pmix_modex_cbfunc_t done, void *context)
{
    return meet(members, count, data, size,
                (struct pending){.end_fence = done, .context = context});
}

/* A group needs a number that its members agree on and no other group has. Each node counts the
 * groups of everyone alike, and counts its own in a range of its own. */
static pmix_status_t group(pmix_group_operation_t operation, char *, const pmix_proc_t *members,
                           size_t count, const pmix_info_t *info, size_t info_count,
                           pmix_info_cbfunc_t done, void *context)
{
    static uint64_t of_everyone, of_this_node;

    if (operation == PMIX_GROUP_DESTRUCT)
        return PMIX_OPERATION_SUCCEEDED;
    uint64_t id = is_everyone(members, count) ? ++of_everyone
                                              : (uint64_t)(world.helper + 1) << 32 | ++of_this_node;
    pmix_byte_object_t data = {};
    void *copy = memcpy(xcalloc(count, sizeof *members), members, count * sizeof *members);

    for (size_t i = 0; i < info_count; i++)
        if (strcmp(info[i].key, PMIX_GROUP_ENDPT_DATA) == 0)
            data = info[i].value.data.bo;
    return meet(members, count, data.bytes, data.size,
                (struct pending){nullptr, done, context, id, {PMIX_PROC, count, copy}, {}});
}

static void read_nodes(void *, char *lines, size_t)
{
    struct error err;

    if (namespace_read(&world, lines, &err) < 0)
        fail(err.text);
    free(lines);
}

static void require(pmix_status_t status, const char *what)
{
    struct error err;

    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
        return;
    error_format(&err, "libpmix cannot %s (%s); check that this MPI works under its own mpirun",
                 what, libpmix.Error_string(status));
    fail(err.text);
}

static sem_t registered;

static void note_registered(pmix_status_t status, void *)
{
    require(status, "register the ranks");
    sem_post(&registered);
}

static void await_registration(pmix_status_t status)
{
    require(status, "register the ranks");
    while (status == PMIX_SUCCESS && sem_wait(&registered) < 0 && errno == EINTR)
        continue;
}

static void start_server(void)
{
    /* A later libpmix reads more handlers than this one declares. */
    static struct {
        pmix_server_module_t known;
        void *later[32];
    } module = {.known = {.client_finalized = client_finalized,
                          .abort = client_aborted,
                          .fence_nb = fence,
                          .group = group}};
    struct attributes list = {};

    ATTRIBUTE(&list, PMIX_SERVER_TMPDIR, PMIX_STRING, .string = (char *)world.folder);
    ATTRIBUTE(&list, PMIX_SYSTEM_TMPDIR, PMIX_STRING, .string = (char *)world.folder);
    ATTRIBUTE(&list, PMIX_HOSTNAME, PMIX_STRING, .string = world.here->name);
    /* Otherwise every rank finds out the node's topology for itself. */
    ATTRIBUTE(&list, PMIX_SERVER_SHARE_TOPOLOGY, PMIX_BOOL, .flag = true);
    /* The other stores are in shared memory, whose layout differs between versions. */
    setenv("PMIX_MCA_gds", "hash", 1);
    require(libpmix.server_init(&module.known, list.items, list.count), "start its server");
}

static void admit_ranks(void)
{
    struct attributes list = namespace_list_attributes(&world);
    pmix_proc_t client = {};

    sem_init(&registered, 0, 0);
    snprintf(client.nspace, sizeof client.nspace, "%s", world.name);
    await_registration(libpmix.server_register_nspace(client.nspace, (int)world.here->rank_count,
                                                      list.items, list.count, note_registered,
                                                      nullptr));
    for (size_t i = 0; i < world.here->rank_count; i++) {
        client.rank = world.here->ranks[i];
        await_registration(libpmix.server_register_client(&client, geteuid(), getegid(), nullptr,
                                                          note_registered, nullptr));
    }
    for (size_t i = 0; i < world.here->rank_count; i++) {
        char **variables = nullptr;
        client.rank = world.here->ranks[i];
        require(libpmix.server_setup_fork(&client, &variables), "prepare a rank");
        for (char **entry = variables; entry && *entry; entry++)
            exchange_tell("set %u %s", client.rank, *entry);
        exchange_tell("ready %u", client.rank);
    }
}

int main(int argc, char **argv)
{
    enum { LIBRARY = 1, NAMESPACE, SIZE, NODE, FOLDER, RANKS };
    struct error err;

    if (argc <= RANKS)
        fail(PMIX_LINES_PROGRAM " is started by gridrun, and not by hand");
    world = (struct namespace){.name = argv[NAMESPACE],
                               .folder = argv[FOLDER],
                               .size = (uint32_t)strtoul(argv[SIZE], nullptr, 10),
                               .helper = strtol(argv[NODE], nullptr, 10)};
    char *line = namespace_describe_node(&world, argv + RANKS);
    exchange_enter(world.helper, line, strlen(line), read_nodes, nullptr);
    free(line);
    if (pmix_library_open(argv[LIBRARY], &err) < 0)
        fail(err.text);
    if (exchange_serve()) {
        start_server();
        admit_ranks();
        while (exchange_serve())
            continue;
    }
    _exit(EXIT_SUCCESS);
}
