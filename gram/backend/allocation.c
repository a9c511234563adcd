#include "gram/backend/allocation.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/backend.h"
#include "gram/backend/launch/helper_launcher.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

struct backend_command {
    pid_t pid; /* 0 once it has ended */
    void (*ended)(struct allocation *allocation, int status);
    /* For the commands of allocation_run() and allocation_ask(). */
    answer_handler *answered;
    long node;
    int socket;   /* for the caller of allocation_spawn() */
    int messages; /* a file in memory that takes its stdout and stderr; -1 for other commands */
    struct backend_command *prev, *next;
};

void allocation_choose_parts(struct allocation *allocation)
{
    static const struct allocator *const allocators[] = {
        [ALLOCATOR_THIS_HOST] = &this_host_allocator, [ALLOCATOR_NODE_LIST] = &node_list_allocator,
        [ALLOCATOR_SLURM] = &queue_allocator,         [ALLOCATOR_GRID_ENGINE] = &queue_allocator,
        [ALLOCATOR_PBS] = &queue_allocator,           [ALLOCATOR_GIVEN] = &given_allocator,
    };
    static const struct launcher *const launchers[] = {
        [LAUNCHER_DIRECT] = &direct_launcher,
        [LAUNCHER_SSH] = &ssh_launcher,
        [LAUNCHER_HOLDER] = &holder_launcher,
        [LAUNCHER_BATCH_JOB] = &batch_job_launcher,
    };

    allocation->allocator = allocators[allocation->service->backend->allocator];
    allocation->launcher = launchers[allocation->service->backend->launcher];
}

size_t allocation_add_node(struct allocation *allocation, const char *name)
{
    strv_add(&allocation->nodes, name);
    return allocation->nodes.count - 1;
}

void allocation_place(struct allocation *allocation, size_t subjob, size_t node, uint32_t count)
{
    *ARRAY_APPEND(allocation->runs, allocation->run_count) = (struct rank_run){subjob, node, count};
}

bool allocation_is_head(const struct allocation *allocation, long node)
{
    return node != ALLOCATION_ALL_NODES && !allocation->nodes.items[node][0];
}

json_t *allocation_node_config(const struct allocation *allocation, long node)
{
    struct node_config config = allocation->helper_config;

    config.node = node;
    if (!config.head && allocation_is_head(allocation, node))
        config.head = "127.0.0.1";
    return ENCODE(node_config, &config);
}

/* The node config holds a key, so it goes neither on a command line nor to disk. */
int allocation_open_node_config(const struct allocation *allocation, long node)
{
    return json_open_in_memory("briefing", allocation_node_config(allocation, node));
}

static struct backend_command *start_command(struct allocation *allocation,
                                             const struct command_spec *spec, struct error *err)
{
    size_t fd_count = 3 + allocation->local_socket_count;
    int *fds = xcalloc(fd_count, sizeof *fds);

    fds[STDIN_FILENO] = spec->input;
    fds[STDOUT_FILENO] = spec->output;
    fds[STDERR_FILENO] = spec->messages;
    for (size_t i = 0; i < allocation->local_socket_count; i++)
        fds[3 + i] = allocation->local_sockets[i];
    struct subprocess child =
        subprocess_start(&(struct process_spec){.arguments = spec->arguments,
                                                .environment = allocation->environment,
                                                .fds = fds,
                                                .fd_count = fd_count},
                         err);
    free(fds);
    if (child.pid < 0)
        return nullptr;
    struct backend_command *command = xcalloc(1, sizeof *command);
    *command = (struct backend_command){
        .pid = child.pid, .ended = spec->ended, .socket = child.socket, .messages = child.capture};
    DL_APPEND(allocation->commands, command);
    allocation->commands_running++;
    return command;
}

struct subprocess allocation_spawn(struct allocation *allocation, const struct command_spec *spec,
                                   struct error *err)
{
    const struct backend_command *command = start_command(allocation, spec, err);

    return command ? (struct subprocess){command->pid, command->socket, -1}
                   : (struct subprocess){-1, -1, -1};
}

static int start_captured(struct allocation *allocation, char *const *arguments, int input,
                          long node, answer_handler *answered, struct error *err)
{
    struct backend_command *command = start_command(
        allocation,
        &(struct command_spec){arguments, input, PROCESS_CAPTURE, PROCESS_CAPTURE, nullptr}, err);

    if (!command)
        return -1;
    command->answered = answered;
    command->node = node;
    return 0;
}

int allocation_run(struct allocation *allocation, long node, char *const *arguments,
                   struct error *err)
{
    int node_config = allocation_open_node_config(allocation, node);
    int result = start_captured(allocation, arguments, node_config, node, nullptr, err);

    close(node_config);
    return result;
}

int allocation_run_on_head(struct allocation *allocation, long node, struct error *err)
{
    return allocation_run(allocation, node, (char *[]){(char *)allocation->helper, nullptr}, err);
}

int allocation_ask(struct allocation *allocation, char *const *arguments, answer_handler *answered,
                   struct error *err)
{
    return start_captured(allocation, arguments, PROCESS_NULL, ALLOCATION_ALL_NODES, answered, err);
}

static void forget_command(struct allocation *allocation, struct backend_command *command)
{
    DL_DELETE(allocation->commands, command);
    allocation->commands_running--;
    if (command->messages >= 0)
        close(command->messages);
    free(command);
}

void allocation_reap(struct allocation *allocation, pid_t pid, int status)
{
    struct backend_command *command;
    struct error why;

    DL_SEARCH_SCALAR(allocation->commands, command, pid, pid);
    if (!command)
        return;
    command->pid = 0;
    if (command->ended) {
        command->ended(allocation, status);
    } else if (command->answered) {
        char *output = subprocess_read_tail(command->messages, ALLOCATION_OUTPUT_LIMIT);
        command->answered(allocation, status, output);
        free(output);
    } else if (command->messages >= 0 && status != 0) {
        subprocess_explain_end("the helper", command->messages, status, &why);
        allocation->handlers->failed(allocation->context, command->node, why.text);
    }
    forget_command(allocation, command);
}

char *allocation_take_news(const struct allocation *allocation)
{
    char *all = xstrdup("");

    for (const struct backend_command *command = allocation->commands; command;
         command = command->next) {
        char *news = command->messages >= 0 ? subprocess_take_news(command->messages) : nullptr;
        if (news && *news && strlen(all) < ALLOCATION_OUTPUT_LIMIT)
            replace_text(&all, xasprintf("%s%.*s", all, ALLOCATION_OUTPUT_LIMIT, news));
        free(news);
    }
    return all;
}

void allocation_signal(const struct allocation *allocation, long node, int signal)
{
    for (const struct backend_command *command = allocation->commands; command;
         command = command->next)
        if (command->pid && command->messages >= 0
            && (node == ALLOCATION_ALL_NODES || node == command->node))
            kill(command->pid, signal);
}

void allocation_release(struct allocation *allocation)
{
    if (allocation->launcher->release)
        allocation->launcher->release(allocation);
    if (allocation->allocator->release)
        allocation->allocator->release(allocation);
}

void allocation_clear(struct allocation *allocation)
{
    if (allocation->launcher_state)
        allocation->launcher->clear(allocation);
    if (allocation->allocator_state)
        allocation->allocator->clear(allocation);
    strv_clear(&allocation->helper_config.environment);
    while (allocation->commands)
        forget_command(allocation, allocation->commands);
    free(allocation->runs);
    free(allocation->note);
    strv_clear(&allocation->nodes);
    *allocation = (struct allocation){};
}
