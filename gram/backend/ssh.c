/* Ranks fill a fixed list of nodes, which are reached with OpenSSH. */
#include "common/file.h"
#include "common/memory.h"
#include "gram/backend/backend.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

/* They follow the administrator's own options, and ssh keeps the first value that it is given.
 * The control socket's path is relative because its length is limited. */
static char *const ssh_options[] = {
    "-T",
    "-oBatchMode=yes",
    "-oConnectTimeout=10",
    "-oServerAliveInterval=15",
    "-oControlMaster=auto",
    "-oControlPath=./%C",
    "-oControlPersist=10m",
    "--",
    NULL,
};

static int check(const struct service *service, struct error *err)
{
    if (!service->node_count)
        return error_set(err, "backend = ssh needs nodes; add \"nodes = n01:16 n02:16\"");
    return 0;
}

static long ranks_per_node(const struct subjob *subjob)
{
    const struct resources *asked = &subjob->resources;

    if (asked->ranks_per_node)
        return asked->ranks_per_node;
    return asked->node_count ? howmany(subjob->count, asked->node_count) : subjob->count;
}

/* `used` and `numbers` are by the service's node: its slots taken, and if any, its number here.
 * Returns how many ranks found no slot. */
static long place_subjob(struct allocation *allocation, size_t index, long *used, size_t *numbers)
{
    const struct service *service = allocation->service;
    const struct subjob *subjob = &allocation->subjobs[index];
    long left = subjob->count, width = MAX(subjob->resources.cpus_per_rank, 1);

    for (size_t i = 0; left && i < service->node_count; i++) {
        long fit =
            MIN(MIN(left, ranks_per_node(subjob)), (service->nodes[i].slots - used[i]) / width);
        if (!fit)
            continue;
        if (!used[i])
            numbers[i] = allocation_add_node(allocation, service->nodes[i].name);
        allocation_place(allocation, index, numbers[i], (uint32_t)fit);
        used[i] += fit * width;
        left -= fit;
    }
    return left;
}

static int place(struct allocation *allocation, struct error *err)
{
    const struct service *service = allocation->service;
    long *used = xcalloc(service->node_count, sizeof *used), unplaced = 0, slots = 0;
    size_t *numbers = xcalloc(service->node_count, sizeof *numbers);

    for (size_t i = 0; i < allocation->subjob_count; i++)
        unplaced += place_subjob(allocation, i, used, numbers);
    free(numbers);
    free(used);
    if (!unplaced)
        return 0;
    for (size_t i = 0; i < service->node_count; i++)
        slots += service->nodes[i].slots;
    return error_set(err, "%ld of the ranks do not fit its %ld slots on %zu nodes; ask for fewer",
                     unplaced, slots, service->node_count);
}

/* ssh gives the node's shell one line of text. */
static char *shell_command(const char *program)
{
    char *command = xcalloc(4 * strlen(program) + sizeof "exec ''", 1);
    char *end = stpcpy(command, "exec '");

    for (; *program; program++) {
        if (*program == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *program;
    }
    *end = '\'';
    return command;
}

static int start(struct allocation *allocation, struct error *err)
{
    char *sockets = path_join(allocation->account_folder, "ssh");
    int result = folder_create(sockets, S_IRWXU, err);

    for (size_t i = 0; result == 0 && i < allocation->nodes.count; i++) {
        struct words command = {0};
        words_add_all(&command, allocation->service->remote_shell.items);
        words_add_all(&command, ssh_options);
        words_add(&command, allocation->nodes.items[i]);
        words_take(&command, shell_command(allocation->helper));
        result = allocation_run(allocation, (long)i, command.items, sockets, err);
        words_clear(&command);
    }
    free(sockets);
    return result;
}

const struct backend ssh_backend = {.name = "ssh",
                                    .head_variable = "SSH_CONNECTION",
                                    .check = check,
                                    .place = place,
                                    .start = start};
