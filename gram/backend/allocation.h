/* One job's nodes at a site, and the commands that a back end runs to get and use them. */
#ifndef GRAM_BACKEND_ALLOCATION_H
#define GRAM_BACKEND_ALLOCATION_H

#include "common/io/loop.h"
#include "common/util/subprocess.h"
#include "gram/config.h"
#include "gram/node_protocol.h"
#include "rsl/job.h"

#include <sys/types.h>

enum { ALLOCATION_ALL_NODES = -1 };
/* Only the end of what a command wrote is read. */
enum { ALLOCATION_OUTPUT_LIMIT = 256 << 10 };

/* How a scheduler ended the job. */
struct verdict {
    enum failure_reason reason;
    int code;
    struct error why;
};

/* What a back end tells the manager, always from the loop. Each takes the allocation's `context`.
 */
struct allocation_handlers {
    /* `reason` is what the job waits for in a queue. `scheduler_id` is the scheduler's id for it.
     */
    void (*waiting)(void *context, const char *reason, const char *scheduler_id);
    /* The scheduler has granted nodes. Answer, now or later, with accept_grant() or requeue(). */
    void (*granted)(void *context, const char *scheduler_id);
    /* A place() that returned ALLOCATION_LATER has finished. */
    void (*placed)(void *context);
    /* The helper of `node` (or of ALLOCATION_ALL_NODES) cannot start or has gone, or the job will
     * get no nodes. */
    void (*failed)(void *context, long node, const char *why);
    /* The answer to explain(). `verdict` is nullptr if the scheduler did not cause the failure. */
    void (*explained)(void *context, const struct verdict *verdict);
    /* The answer to ask_time_left(), if there is one. `seconds` may be INFINITY. */
    void (*time_left)(void *context, double seconds);
};

struct allocation {
    /* Given by the manager, which keeps all of it alive. */
    struct event_base *loop;
    const struct allocation_handlers *handlers;
    void *context;
    const struct agent_config *config;
    const struct service *service;
    const struct allocator *allocator;
    const struct launcher *launcher;
    const char *job_name;
    bool dry_run, throwaway;
    const struct subjob *subjobs; /* those of other sites have a count of 0 */
    size_t subjob_count;
    const char *account_folder; /* a back end may keep things here between jobs */
    const char *helper;         /* the node helper's path, which is the same on every node */
    char *const *environment;   /* for the back end's commands */
    /* What a helper must read on its stdin. A back end may add to its environment. */
    struct node_config helper_config;
    const int *local_sockets; /* for a local back end: the helper's descriptors from 3 on */
    size_t local_socket_count;
    /* For a scheduler: start no sooner than `begin`, in seconds since the epoch, and ask for this
     * much more than the wall time. */
    double begin, spare_seconds;
    bool wants_forecasts;

    /* Set by the back end. */
    void *allocator_state, *launcher_state;
    double forecast; /* when a queued job should start, in seconds since the epoch; or 0 */
    char *note;      /* what a dry run found, for the user; freed with the allocation */

    /* Filled in by the functions below. */
    struct strv nodes; /* the head's name is empty until its helper reports it */
    struct rank_run *runs;
    size_t run_count;
    struct backend_command *commands;
    size_t commands_running;
};

/* Find the allocator and the launcher of the service's back end. */
void allocation_choose_parts(struct allocation *allocation);

/* Returns the node's number. */
size_t allocation_add_node(struct allocation *allocation, const char *name);

/* Put the sub-job's next `count` ranks on the node. */
void allocation_place(struct allocation *allocation, size_t subjob, size_t node, uint32_t count);

/* Whether the node is the host of the manager. Ask before the helpers start. */
bool allocation_is_head(const struct allocation *allocation, long node);

/* The node config for one node, or for helpers that find their own number. A new reference. */
json_t *allocation_node_config(const struct allocation *allocation, long node);

/* Start a command that runs the helper on `node`, or on all nodes, and lasts as long as the helper.
 * Its stdin is the node config. If it fails, its last line of output goes to the `failed`
 * handler. */
int allocation_run(struct allocation *allocation, long node, char *const *arguments,
                   struct error *err);

/* The same for the helper itself, as a child of the manager. */
int allocation_run_on_head(struct allocation *allocation, long node, struct error *err);

/* `output` is the end of what the command wrote to stdout and stderr. */
typedef void answer_handler(struct allocation *allocation, int status, const char *output);

/* Start a query, such as squeue, and pass its output to `answered` when it ends. */
int allocation_ask(struct allocation *allocation, char *const *arguments, answer_handler *answered,
                   struct error *err);

/* Any other command, for allocation_spawn(). The manager does not exit until all have ended. */
struct command_spec {
    char *const *arguments;
    int input;    /* a descriptor (it stays the caller's), PROCESS_NULL or PROCESS_SOCKET */
    int output;   /* the same */
    int messages; /* the same, for stderr */
    void (*ended)(struct allocation *allocation, int status); /* may be nullptr */
};

/* Returns as subprocess_start(). */
struct subprocess allocation_spawn(struct allocation *allocation, const struct command_spec *spec,
                                   struct error *err);

/* A file in memory that holds the node config, to be a command's stdin. The caller closes it. */
int allocation_open_node_config(const struct allocation *allocation, long node);

/* Note that a child ended, which may have been one of the commands. */
void allocation_reap(struct allocation *allocation, pid_t pid, int status);

/* What the commands of allocation_run() have printed since this was last asked. To free. */
char *allocation_take_news(const struct allocation *allocation);

/* Signal the commands that allocation_run() started for `node`. With ALLOCATION_ALL_NODES, signal
 * every command of allocation_run() and allocation_ask(). */
void allocation_signal(const struct allocation *allocation, long node, int signal);

/* No rank runs any more: stop launching, and give the nodes back. */
void allocation_release(struct allocation *allocation);

void allocation_clear(struct allocation *allocation);

#endif
