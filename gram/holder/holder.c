#include "gram/holder/holder.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "gram/backend/launch/helper_launcher.h"
#include "gram/holder/head_search.h"
#include "rsl/batch_job.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* The manager reads the scheduler's messages to learn why ranks died, so they must not lag. */
static const double TICK_SECONDS = 0.25;
/* How long the launcher's commands, or the manager, may take to follow once the other has ended. */
static const double LEAVING_SECONDS = 10;

struct holder {
    struct holder_config config;
    struct holder_grant grant;
    struct allocation allocation;
    struct event_base *loop;
    struct http *manager;
    struct channel *stream; /* nullptr unless the manager listens */
    char *head;
    bool has_started, is_leaving;
    double silence; /* seconds since the manager was heard, or since we began to leave */
    int status;
    struct task *ticker;
};

static void tell(struct holder *holder, json_t *message)
{
    if (holder->stream && !holder->stream->output_ended)
        frame_put_json(holder->stream->output, 0, 0, message);
    else
        json_decref(message);
}

static void tell_news(struct holder *holder)
{
    char *text = allocation_take_news(&holder->allocation);

    if (*text)
        tell(holder, MESSAGE(holder_text, text));
    free(text);
}

static void begin_leaving(struct holder *holder)
{
    if (!holder->is_leaving)
        holder->silence = 0;
    holder->is_leaving = true;
    if (holder->allocation.commands_running)
        return;
    if (holder->stream)
        channel_end(holder->stream);
    else
        event_base_loopbreak(holder->loop);
}

static void lose_manager(void *context, const char *)
{
    struct holder *holder = context;

    channel_drop(&holder->stream);
    begin_leaving(holder);
}

static void launcher_failed(void *context, long node, const char *why)
{
    struct holder *holder = context;

    holder->status = EXIT_GRIDRUN;
    tell(holder, MESSAGE(holder_failure, node, why));
}

static void start_helpers(struct holder *holder)
{
    struct allocation *allocation = &holder->allocation;
    struct error err;

    holder->has_started = true;
    allocation->helper_config.head = holder->head;
    if (allocation->launcher->start(allocation, &err) < 0) {
        launcher_failed(holder, ALLOCATION_ALL_NODES, err.text);
        begin_leaving(holder);
    }
}

static void manager_spoke(void *context)
{
    struct holder *holder = context;
    struct frame frame;

    while (frame_take(holder->stream, &frame)) {
        json_t *json = frame_take_json(holder->stream, &frame);
        struct holder_beat beat = {};
        DECODE(holder_beat, json, &beat, &(struct error){});
        json_decref(json);
        if (!holder->is_leaving)
            holder->silence = 0;
        if (beat.start && !holder->has_started)
            start_helpers(holder);
    }
    if (holder->stream->input_ended || holder->stream->failure)
        lose_manager(holder, nullptr);
}

static void tick(void *context)
{
    struct holder *holder = context;

    task_after(holder->ticker, TICK_SECONDS);
    tell_news(holder);
    holder->silence += TICK_SECONDS;
    if (holder->is_leaving && holder->silence > LEAVING_SECONDS)
        event_base_loopbreak(holder->loop);
    else if (holder->silence > holder->config.node.lease + 1 && !holder->has_started)
        lose_manager(holder, nullptr);
}

static void connected(void *context, struct channel *channel, const char *text)
{
    static const struct http_handlers connection_handlers = {nullptr, lose_manager};
    static const struct channel_handlers handlers = {manager_spoke, nullptr, manager_spoke};
    struct holder *holder = context;

    if (!channel) {
        log_line("%s", text);
        holder->status = EXIT_GRIDRUN;
        event_base_loopbreak(holder->loop);
        return;
    }
    holder->head = xstrdup(text);
    holder->manager = http_open(channel, &connection_handlers, holder);
    holder->stream = rest_open(holder->manager, "POST", "/holder/%zu", holder->config.serial);
    channel_watch(holder->stream, &handlers, holder);
    tell(holder, MESSAGE_OF(holder_grant, &holder->grant));
    task_after(holder->ticker, TICK_SECONDS);
}

static void reap_commands(void *context)
{
    struct holder *holder = context;
    int status;

    for (pid_t pid; (pid = subprocess_reap(&status));) {
        tell_news(holder);
        allocation_reap(&holder->allocation, pid, status);
    }
    if (holder->has_started && !holder->allocation.commands_running)
        begin_leaving(holder);
}

/* A scheduler that ends the job signals the helpers itself. The job must last while they save what
 * they can. */
static void told_to_end(void *context)
{
    struct holder *holder = context;

    if (!holder->has_started)
        event_base_loopbreak(holder->loop);
}

/* A node may be listed more than once. srun starts a helper on this node as on any other. */
static void add_nodes(struct holder *holder, const struct batch_job *batch)
{
    json_t *positions = json_object();

    for (size_t i = 0; i < batch->nodes.count; i++) {
        const char *name = batch->nodes.items[i].node;
        if (!json_object_get(positions, name)) {
            bool is_direct = batch->system->remote_shell && node_is_this_host(name);
            size_t position = allocation_add_node(&holder->allocation, is_direct ? "" : name);
            json_object_set_new_nocheck(positions, name, json_integer((json_int_t)position));
            ARRAY_APPEND(holder->grant.nodes, holder->grant.node_count)->name = xstrdup(name);
        }
        holder->grant.nodes[json_integer_value(json_object_get(positions, name))].slots +=
            batch->nodes.items[i].count;
    }
    json_decref(positions);
}

/* Grid Engine lists no nodes for a job of one slot. */
static void add_this_node(struct holder *holder)
{
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof host - 1);
    allocation_add_node(&holder->allocation, "");
    *ARRAY_APPEND(holder->grant.nodes, holder->grant.node_count) =
        (struct granted_node){xstrdup(host), 1};
}

static int find_nodes(struct holder *holder, struct error *err)
{
    struct batch_job batch;

    /* The variables may have come from a manager that a rank of another job started. */
    unsetenv("GRIDRUN_JOB");
    batch_job_count_by_gpus();
    int result = batch_job_find(&batch, err);
    holder->allocation.launcher = batch.system ? &batch_job_launcher : &direct_launcher;
    if (batch.system)
        add_nodes(holder, &batch);
    else
        add_this_node(holder);
    batch_job_clear(&batch);
    return result;
}

static void serve(struct holder *holder)
{
    struct task *on_child = task_on_signal(holder->loop, SIGCHLD, reap_commands, holder);
    struct task *on_term = task_on_signal(holder->loop, SIGTERM, told_to_end, holder);
    struct head_search *search =
        head_search_start(holder->loop, &holder->config, connected, holder);

    /* A scheduler sends these to all of a job's processes, but they are meant for the ranks. */
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    holder->ticker = task_create(holder->loop, tick, holder);
    event_base_dispatch(holder->loop);
    allocation_signal(&holder->allocation, ALLOCATION_ALL_NODES, SIGKILL);
    if (holder->allocation.launcher->release)
        holder->allocation.launcher->release(&holder->allocation);
    head_search_destroy(search);
    channel_destroy(holder->stream);
    http_destroy(holder->manager);
    task_destroy(holder->ticker);
    task_destroy(on_term);
    task_destroy(on_child);
}

static int prepare(struct holder *holder, const json_t *config, struct error *err)
{
    static const struct allocation_handlers handlers = {.failed = launcher_failed};
    struct allocation *allocation = &holder->allocation;

    if (DECODE(holder_config, config, &holder->config, err) < 0)
        return error_set(err, "%s; install the same gridrun on the node and its head", err->text);
    *allocation = (struct allocation){.loop = holder->loop,
                                      .handlers = &handlers,
                                      .context = holder,
                                      .job_name = holder->config.node.job,
                                      .helper = path_of_component(NODE_PROGRAM, err),
                                      .helper_config = holder->config.node};
    allocation->helper_config.environment = (struct strv){};
    if (!allocation->helper || find_nodes(holder, err) < 0)
        return -1;
    allocation->environment = environ;
    return 0;
}

int holder_run(json_t *config)
{
    struct holder holder = {.loop = loop_create()};
    struct error err;

    if (prepare(&holder, config, &err) == 0) {
        serve(&holder);
    } else {
        log_line("%s", err.text);
        holder.status = EXIT_GRIDRUN;
    }
    free((char *)holder.allocation.helper);
    allocation_clear(&holder.allocation);
    CLEAR(holder_grant, &holder.grant);
    CLEAR(holder_config, &holder.config);
    free(holder.head);
    json_decref(config);
    event_base_free(holder.loop);
    return holder.status;
}
