#include "gram/backend/allocation.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct command {
    pid_t pid; /* 0 once it has ended */
    long node;
    int messages; /* a file in memory that takes its stdout and stderr */
};

size_t allocation_add_node(struct allocation *allocation, const char *name)
{
    words_add(&allocation->nodes, name);
    return allocation->nodes.count - 1;
}

void allocation_place(struct allocation *allocation, size_t subjob, size_t node, uint32_t count)
{
    *ARRAY_APPEND(allocation->runs, allocation->run_count) = (struct rank_run){subjob, node, count};
}

/* The briefing holds a key, so it goes neither on a command line nor to disk. */
static int open_briefing(const struct allocation *allocation, long node)
{
    json_t *briefing = json_deep_copy(allocation->briefing);
    int fd = memfd_create("briefing", MFD_CLOEXEC);

    if (node != ALLOCATION_ALL_NODES)
        json_object_set_new(briefing, "node", json_integer(node));
    char *text = json_print(briefing);
    file_write_all(fd, text, strlen(text));
    lseek(fd, 0, SEEK_SET);
    free(text);
    json_decref(briefing);
    return fd;
}

int allocation_run(struct allocation *allocation, long node, char *const *arguments,
                   const char *directory, struct error *err)
{
    size_t fd_count = 3 + allocation->local_socket_count;
    int *fds = xcalloc(fd_count, sizeof *fds);
    int messages = memfd_create("messages", MFD_CLOEXEC);

    fds[STDIN_FILENO] = open_briefing(allocation, node);
    fds[STDOUT_FILENO] = fds[STDERR_FILENO] = messages;
    for (size_t i = 0; i < allocation->local_socket_count; i++)
        fds[3 + i] = allocation->local_sockets[i];
    pid_t pid = process_spawn(
        &(struct process_spec){NULL, arguments, allocation->environment, directory, fds, fd_count},
        err);
    close(fds[STDIN_FILENO]);
    free(fds);
    if (pid < 0) {
        close(messages);
        return -1;
    }
    *ARRAY_APPEND(allocation->commands, allocation->command_count) =
        (struct command){pid, node, messages};
    allocation->commands_running++;
    return 0;
}

bool allocation_reap(struct allocation *allocation, pid_t pid, int status, long *node,
                     struct error *why)
{
    for (size_t i = 0; i < allocation->command_count; i++) {
        struct command *command = &allocation->commands[i];
        if (command->pid != pid)
            continue;
        command->pid = 0;
        allocation->commands_running--;
        *node = command->node;
        if (status != 0)
            process_explain_end(command->messages, status, why);
        return status != 0;
    }
    return false;
}

void allocation_signal(const struct allocation *allocation, long node, int signal)
{
    for (size_t i = 0; i < allocation->command_count; i++) {
        const struct command *command = &allocation->commands[i];
        if (command->pid && (node == ALLOCATION_ALL_NODES || node == command->node))
            kill(command->pid, signal);
    }
}

void allocation_clear(struct allocation *allocation)
{
    for (size_t i = 0; i < allocation->command_count; i++)
        close(allocation->commands[i].messages);
    free(allocation->commands);
    free(allocation->runs);
    words_clear(&allocation->nodes);
    *allocation = (struct allocation){0};
}
