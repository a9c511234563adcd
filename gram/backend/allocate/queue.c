/* Nodes come from a batch scheduler. The job's script runs a holder (gram/holder_protocol.h), which
 * is what tells that the nodes are granted. The scheduler is polled only to tell the user what the
 * job waits for, and why it ended. */
#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/util/backoff.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/allocate/batch_script.h"
#include "gram/backend/allocate/request.h"
#include "gram/backend/backend.h"
#include "gram/holder_protocol.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Each query loads the scheduler, so the pause between them grows. */
static const double FIRST_PAUSE_SECONDS = 0.1, LONGEST_PAUSE_SECONDS = 30;
static const double EXPLAIN_SECONDS = 10;
/* A holder that has started helpers gets this long to end by itself, or the scheduler would record
 * the job as cancelled. */
static const double HOLDER_END_SECONDS = 5;

/* One stay in the queue, and then on the nodes. */
struct stay {
    size_t serial;
    struct channel *guard;  /* see batch_script_submit() */
    struct channel *holder; /* nullptr unless it is connected */
    char *id;               /* nullptr until the scheduler has the job */
    struct holder_grant grant;
    struct error waiting_for;
    double granted_at; /* on the monotonic clock; 0 before */
    bool has_started, holder_has_finished;
};

struct queue {
    struct allocation *allocation;
    const struct scheduler *scheduler;
    char *survey;
    struct stay stay;
    int messages;        /* a file in memory, with what the scheduler's commands have said */
    size_t asked_serial; /* of the stay that a running query is about; 0 if none runs */
    bool is_explaining, is_thorough, is_rehearsing, is_released, wants_time_left;
    struct backoff backoff;
    struct task *poller, *deadline, *beater;
};

static const struct scheduler *scheduler_of(const struct allocation *allocation)
{
    static const struct scheduler *const schedulers[] = {
        [ALLOCATOR_SLURM] = &slurm_scheduler,
        [ALLOCATOR_GRID_ENGINE] = &grid_engine_scheduler,
        [ALLOCATOR_PBS] = &pbs_scheduler,
    };

    return schedulers[allocation->service->backend->allocator];
}

/* The error lines of a failed command, or else its last line. */
static struct error pick_errors(const char *messages)
{
    static const char mark[] = "error: ";
    struct strv lines = {};
    struct error why = {};

    strv_split(&lines, messages, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *error = strstr(lines.items[i], mark);
        const char *text = error ? error + strlen(mark) : lines.items[i];
        /* Helpers on many nodes say the same thing. */
        if ((error || text_after(text, NODE_PROGRAM ": ") || text_after(text, "Unable to "))
            && !strstr(why.text, text))
            error_format(&why, "%s%s%s", why.text, why.text[0] ? "; " : "", text);
    }
    if (!why.text[0])
        error_format(&why, "%s", lines.count ? lines.items[lines.count - 1] : "it gave no reason");
    strv_clear(&lines);
    return why;
}

PRINTF_LIKE(2) static void fail(struct queue *queue, const char *format, ...)
{
    struct allocation *allocation = queue->allocation;
    struct error why;

    error_format_rest(&why, format);
    if (!queue->is_released)
        allocation->handlers->failed(allocation->context, ALLOCATION_ALL_NODES, why.text);
}

static struct error read_errors(const struct queue *queue)
{
    char *messages = subprocess_read_tail(queue->messages, ALLOCATION_OUTPUT_LIMIT);
    struct error why = pick_errors(messages);

    free(messages);
    return why;
}

/* Run shell text of the scheduler's row, with `words` as "$@". */
static int ask(struct queue *queue, const char *text, char *const *words, answer_handler *answered,
               struct error *err)
{
    struct strv command = {};

    strv_add_all(&command, (char *[]){"/bin/sh", "-c", nullptr});
    strv_take(&command, xasprintf("id=$0; %s", text));
    strv_add(&command, queue->stay.id ? queue->stay.id : "sh");
    strv_add_all(&command, words);
    int result = allocation_ask(queue->allocation, command.items, answered, err);
    strv_clear(&command);
    return result;
}

static int rehearse(struct queue *queue, answer_handler *answered, struct error *err)
{
    struct strv request = {};
    int result = queue->scheduler->write_request(queue->allocation, queue->survey, &request, err);

    if (result == 0)
        result = ask(queue, queue->scheduler->rehearse, request.items, answered, err);
    strv_clear(&request);
    return result;
}

static void tell_waiting(struct queue *queue)
{
    struct allocation *allocation = queue->allocation;

    allocation->handlers->waiting(allocation->context, queue->stay.waiting_for.text,
                                  queue->stay.id);
}

static void poll_later(struct queue *queue)
{
    task_after(queue->poller, backoff_next(&queue->backoff));
}

static void end_stay(struct queue *queue)
{
    struct stay *stay = &queue->stay;

    if (stay->guard && stay->holder_has_finished) {
        evbuffer_add(stay->guard->output, "\n", 1);
        channel_flush(stay->guard);
    }
    channel_destroy(stay->guard);
    channel_close(stay->holder);
    CLEAR(holder_grant, &stay->grant);
    free(stay->id);
    *stay = (struct stay){.serial = stay->serial + 1};
    task_cancel(queue->poller);
    task_cancel(queue->beater);
}

static task_function guard_readable;

static void submit_script(struct queue *queue)
{
    static const struct channel_handlers handlers = {guard_readable, nullptr, guard_readable};
    struct allocation *allocation = queue->allocation;
    struct strv request = {};
    struct error err;
    int socket = -1;

    queue->backoff = BACKOFF_RETRY(FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS);
    if (queue->scheduler->write_request(allocation, queue->survey, &request, &err) == 0)
        socket = batch_script_submit(allocation, queue->scheduler, &request, queue->stay.serial,
                                     queue->messages, &err);
    strv_clear(&request);
    if (socket < 0) {
        fail(queue, "%s", err.text);
        return;
    }
    queue->stay.guard = socket_channel_open(allocation->loop, socket, nullptr);
    channel_watch(queue->stay.guard, &handlers, queue);
}

static void take_forecast(struct allocation *allocation, int status, const char *output)
{
    struct queue *queue = allocation->allocator_state;
    struct rehearsal rehearsal = {};

    queue->is_rehearsing = false;
    if (status == 0)
        queue->scheduler->read_rehearsal(allocation, output, &rehearsal);
    allocation->forecast = rehearsal.forecast;
    if (!queue->is_released)
        submit_script(queue);
}

/* Slurm gives a queued job a forecast only in its next round of backfilling, but a rehearsal at
 * once. That comes first, or it would count the job itself as ahead in the queue. */
static void submit(struct queue *queue)
{
    end_stay(queue);
    queue->allocation->forecast = 0;
    if (!queue->is_rehearsing && queue->allocation->wants_forecasts
        && queue->scheduler->read_rehearsal)
        queue->is_rehearsing = rehearse(queue, take_forecast, &(struct error){}) == 0;
    if (!queue->is_rehearsing)
        submit_script(queue);
}

/* The spare time may be all that takes the job past its queue's limit. */
static bool submits_without_spare_time(struct queue *queue)
{
    if (!queue->allocation->spare_seconds)
        return false;
    queue->allocation->spare_seconds = 0;
    submit(queue);
    return true;
}

static void guard_readable(void *context)
{
    struct queue *queue = context;
    struct stay *stay = &queue->stay;

    if (!stay->id && (stay->id = evbuffer_readln(stay->guard->input, nullptr, EVBUFFER_EOL_LF))) {
        poll_later(queue);
        if (stay->holder)
            channel_reread(stay->holder);
    } else if (!stay->id && (stay->guard->input_ended || stay->guard->failure)
               && !submits_without_spare_time(queue)) {
        channel_drop(&stay->guard);
        fail(queue, "%s gave it no nodes: %s", queue->scheduler->name, read_errors(queue).text);
    }
}

static void note_wait(struct queue *queue, const struct queue_status *status)
{
    struct allocation *allocation = queue->allocation;
    struct stay *stay = &queue->stay;
    bool is_news = strcmp(status->reason.text, stay->waiting_for.text) != 0
                   || (status->forecast && status->forecast != allocation->forecast);

    stay->waiting_for = status->reason;
    if (status->forecast)
        allocation->forecast = status->forecast;
    if (is_news)
        tell_waiting(queue);
}

/* The failure is then explained by the scheduler's verdict, if it has one. */
static void fail_without_holder(struct queue *queue)
{
    char *log = batch_script_read_log(queue->allocation);

    if (*log)
        fail(queue, "%s job %s: %s; the site may need to set lan_address or ports",
             queue->scheduler->name, queue->stay.id, pick_errors(log).text);
    else
        fail(queue,
             "%s job %s ended before it called its head; unless it was cancelled, check that the "
             "nodes have %s and can "
             "reach port %d there, or set lan_address or ports",
             queue->scheduler->name, queue->stay.id, queue->allocation->helper,
             queue->allocation->helper_config.port);
    free(log);
}

static void review_wait(struct queue *queue, const struct queue_status *status)
{
    if (status->state == QUEUE_GONE) {
        fail_without_holder(queue);
    } else if (status->state != QUEUE_HOPELESS) {
        poll_later(queue);
        if (status->state == QUEUE_WAITING)
            note_wait(queue, status);
    } else if (!submits_without_spare_time(queue)) {
        fail(queue,
             "%s would never start the job (%s); ask for fewer nodes, CPUs or GPUs, or less time, "
             "or for another queue or project",
             queue->scheduler->name, status->reason.text);
    }
}

/* For a scheduler that does not say. Seconds, erring on the short side; INFINITY if no time was
 * asked for. */
static double reckon_time_left(const struct queue *queue)
{
    const double allowance = 5; /* between the scheduler's start of the job and the grant */
    struct queue_request request;

    if (!queue->stay.granted_at
        || request_summarize(queue->allocation, &request, &(struct error){}) < 0
        || !request.seconds)
        return INFINITY;
    return MAX(queue->stay.granted_at + request.seconds - allowance - time_monotonic(), 0);
}

static bool judge_by_clock(const struct queue *queue, struct verdict *verdict)
{
    if (reckon_time_left(queue) > 0)
        return false;
    *verdict = (struct verdict){.reason = REASON_TIMEOUT, .code = EXIT_TIME_LIMIT};
    error_format(&verdict->why, "%s job %s reached its time limit; ask for more with --walltime",
                 queue->scheduler->name, queue->stay.id);
    return true;
}

static bool judge(const struct queue *queue, const char *output, struct verdict *verdict)
{
    if (!queue->scheduler->judge)
        return !queue->stay.holder && judge_by_clock(queue, verdict);
    char *messages = subprocess_read_tail(queue->messages, ALLOCATION_OUTPUT_LIMIT);
    bool found = queue->scheduler->judge(queue->stay.id, output, messages, verdict);
    free(messages);
    return found;
}

static void review_end(struct queue *queue, const char *output, bool is_ending)
{
    struct allocation *allocation = queue->allocation;
    struct verdict verdict;
    bool found = judge(queue, output, &verdict);
    bool launcher_runs = queue->stay.holder && queue->stay.has_started;

    if (!found && task_is_pending(queue->deadline)
        && (is_ending || (queue->is_thorough && launcher_runs))) {
        poll_later(queue);
        return;
    }
    queue->is_explaining = false;
    task_cancel(queue->deadline);
    task_cancel(queue->poller);
    allocation->handlers->explained(allocation->context, found ? &verdict : nullptr);
}

static void take_status(struct allocation *allocation, int, const char *output)
{
    struct queue *queue = allocation->allocator_state;
    struct queue_status status = {.time_left = -1};
    bool is_stale = queue->asked_serial != queue->stay.serial;

    queue->asked_serial = 0;
    if (queue->is_released || !queue->stay.id)
        return;
    queue->scheduler->read_status(output, &status);
    if (is_stale)
        poll_later(queue);
    else if (queue->is_explaining)
        review_end(queue, output, status.state == QUEUE_ENDING);
    else if (!queue->stay.granted_at)
        review_wait(queue, &status);
    else if (queue->wants_time_left && (status.time_left >= 0 || !queue->scheduler->judge))
        allocation->handlers->time_left(allocation->context, status.time_left >= 0
                                                                 ? status.time_left
                                                                 : reckon_time_left(queue));
}

static void poll_status(void *context)
{
    struct queue *queue = context;

    if (queue->asked_serial)
        return;
    queue->asked_serial = queue->stay.serial;
    if (ask(queue, queue->scheduler->query, nullptr, take_status, &(struct error){}) < 0)
        take_status(queue->allocation, -1, "");
}

static void ask_time_left(struct allocation *allocation)
{
    struct queue *queue = allocation->allocator_state;

    queue->wants_time_left = true;
    poll_status(queue);
}

static void explain(struct allocation *allocation, bool thoroughly)
{
    struct queue *queue = allocation->allocator_state;

    if (!queue || !queue->stay.id || queue->is_released) {
        allocation->handlers->explained(allocation->context, nullptr);
        return;
    }
    queue->is_explaining = true;
    queue->is_thorough = thoroughly;
    queue->backoff = BACKOFF_RETRY(FIRST_PAUSE_SECONDS, 1);
    task_after(queue->deadline, EXPLAIN_SECONDS);
    task_soon(queue->poller);
}

static void beat(void *context)
{
    struct queue *queue = context;

    task_after(queue->beater, 1);
    if (queue->stay.holder && channel_has_room(queue->stay.holder))
        frame_put_json(queue->stay.holder->output, 0, 0,
                       MESSAGE(holder_beat, queue->stay.has_started));
}

static void take_grant(struct queue *queue, struct holder_grant *grant)
{
    struct allocation *allocation = queue->allocation;

    queue->stay.grant = *grant;
    *grant = (struct holder_grant){};
    queue->stay.granted_at = time_monotonic();
    allocation->handlers->granted(allocation->context, queue->stay.id);
}

static void take_failure(struct queue *queue, const struct holder_failure *failure)
{
    struct allocation *allocation = queue->allocation;

    if (failure->node >= 0 && failure->node < (long)allocation->nodes.count && !queue->is_released)
        allocation->handlers->failed(allocation->context, failure->node, failure->why);
    else
        fail(queue, "%s",
             lseek(queue->messages, 0, SEEK_END) > 0 ? read_errors(queue).text : failure->why);
}

static void take_message(struct queue *queue, const json_t *json)
{
    static const struct schema *const known[] = {&holder_grant_schema, &holder_text_schema,
                                                 &holder_failure_schema, nullptr};
    union {
        struct holder_grant grant;
        struct holder_text text;
        struct holder_failure failure;
    } message;
    const struct schema *type;
    struct error err;

    if (schema_decode_any(known, json, &type, &message, &err) < 0)
        fail(queue, "%s; install the same gridrun on the nodes and their head", err.text);
    else if (type == &holder_grant_schema && !queue->stay.granted_at)
        take_grant(queue, &message.grant);
    else if (type == &holder_text_schema)
        dprintf(queue->messages, "%s", message.text.text);
    else if (type == &holder_failure_schema)
        take_failure(queue, &message.failure);
    schema_clear(type, &message);
}

/* A holder that ends its stream has seen every helper end. */
static void holder_left(struct queue *queue)
{
    struct stay *stay = &queue->stay;

    stay->holder_has_finished = stay->has_started && stay->holder->input_ended;
    channel_close(stay->holder);
    stay->holder = nullptr;
    if (queue->is_released)
        end_stay(queue);
    else if (queue->is_explaining)
        task_soon(queue->poller);
    if (!stay->holder_has_finished)
        fail(queue, "its %s job ended", queue->scheduler->name);
}

/* A handler may queue the job again, which ends the stay and with it this stream. */
static void holder_readable(void *context)
{
    struct queue *queue = context;
    struct stay *stay = &queue->stay;
    struct frame frame;

    while (stay->id && stay->holder && frame_take(stay->holder, &frame)) {
        json_t *message = frame_take_json(stay->holder, &frame);
        take_message(queue, message);
        json_decref(message);
    }
    if (stay->id && stay->holder && (stay->holder->input_ended || stay->holder->failure))
        holder_left(queue);
}

static void connect_holder(struct allocation *allocation, size_t serial, struct channel *stream)
{
    static const struct channel_handlers handlers = {holder_readable, nullptr, holder_readable};
    struct queue *queue = allocation->allocator_state;

    if (serial != queue->stay.serial || queue->stay.holder || queue->stay.granted_at
        || queue->is_released) {
        rest_refuse(stream, 410, "the job wants these nodes no more");
        return;
    }
    rest_accept(stream);
    queue->stay.holder = stream;
    channel_watch(stream, &handlers, queue);
    task_soon(queue->beater);
}

/* Every granted node gets a helper, in the holder's order, even if it gets no rank. */
static void number_as_granted(struct allocation *allocation, const struct holder_grant *grant)
{
    json_t *positions = json_object();
    struct strv used = allocation->nodes;

    allocation->nodes = (struct strv){};
    for (size_t i = 0; i < grant->node_count; i++)
        json_object_set_new_nocheck(
            positions, grant->nodes[i].name,
            json_integer((json_int_t)allocation_add_node(allocation, grant->nodes[i].name)));
    for (size_t i = 0; i < allocation->run_count; i++)
        allocation->runs[i].node = (size_t)json_integer_value(
            json_object_get(positions, used.items[allocation->runs[i].node]));
    strv_clear(&used);
    json_decref(positions);
}

static void accept_grant(struct allocation *allocation)
{
    struct queue *queue = allocation->allocator_state;
    const struct holder_grant *grant = &queue->stay.grant;
    struct service_node *nodes = xcalloc(grant->node_count, sizeof *nodes);
    struct error err;

    for (size_t i = 0; i < grant->node_count; i++)
        nodes[i] = (struct service_node){(char *)grant->nodes[i].name, grant->nodes[i].slots};
    if (placement_fill(allocation, nodes, grant->node_count, queue->scheduler->slots, &err) < 0) {
        fail(queue, "a scheduler argument has changed what %s granted: %s", queue->scheduler->name,
             err.text);
    } else {
        number_as_granted(allocation, grant);
        allocation->handlers->placed(allocation->context);
    }
    free(nodes);
}

static void start_helpers(struct allocation *allocation)
{
    struct queue *queue = allocation->allocator_state;

    queue->stay.has_started = true;
    beat(queue);
}

static void requeue(struct allocation *allocation)
{
    submit(allocation->allocator_state);
}

static void take_dry_run(struct allocation *allocation, int status, const char *output)
{
    struct queue *queue = allocation->allocator_state;
    const struct scheduler *scheduler = queue->scheduler;
    struct rehearsal rehearsal = {};

    error_format(&rehearsal.text, "%s would take the job", scheduler->name);
    if (status != 0) {
        fail(queue, "%s would give it no nodes: %s", scheduler->name, pick_errors(output).text);
    } else if (scheduler->read_rehearsal
               && scheduler->read_rehearsal(allocation, output, &rehearsal) < 0) {
        fail(queue, "%s", rehearsal.text.text);
    } else {
        allocation->note =
            xasprintf("%s; the program can be checked only on a node", rehearsal.text.text);
        allocation->handlers->placed(allocation->context);
    }
}

static void take_survey(struct allocation *allocation, int, const char *output)
{
    struct queue *queue = allocation->allocator_state;
    struct error err;

    queue->survey = xstrdup(output);
    if (queue->is_released)
        return;
    if (!allocation->dry_run)
        submit(queue);
    else if (rehearse(queue, take_dry_run, &err) < 0)
        fail(queue, "%s", err.text);
}

static void deadline_passed(void *context)
{
    struct queue *queue = context;

    if (queue->is_explaining)
        review_end(queue, "", false);
    else
        end_stay(queue);
}

static int place(struct allocation *allocation, struct error *err)
{
    struct queue *queue = allocation->allocator_state = xcalloc(1, sizeof *queue);

    *queue = (struct queue){
        .allocation = allocation,
        .scheduler = scheduler_of(allocation),
        .messages = subprocess_create_capture(),
        .poller = task_create(allocation->loop, poll_status, queue),
        .deadline = task_create(allocation->loop, deadline_passed, queue),
        .beater = task_create(allocation->loop, beat, queue),
    };
    if (!queue->scheduler->survey)
        take_survey(allocation, 0, "");
    else if (ask(queue, queue->scheduler->survey, nullptr, take_survey, err) < 0)
        return -1;
    return ALLOCATION_LATER;
}

/* A rehearsal is left to finish, since it may have a job to take out of the queue. */
static void release(struct allocation *allocation)
{
    struct queue *queue = allocation->allocator_state;

    if (!queue)
        return;
    if (!allocation->dry_run)
        allocation_signal(allocation, ALLOCATION_ALL_NODES, SIGKILL);
    queue->is_released = true;
    task_cancel(queue->poller);
    task_after(queue->deadline,
               queue->stay.holder && queue->stay.has_started ? HOLDER_END_SECONDS : 0);
}

static void clear(struct allocation *allocation)
{
    struct queue *queue = allocation->allocator_state;

    channel_drop(&queue->stay.holder);
    end_stay(queue);
    close(queue->messages);
    task_destroy(queue->poller);
    task_destroy(queue->deadline);
    task_destroy(queue->beater);
    free(queue->survey);
    free(queue);
}

const struct allocator queue_allocator = {
    .has_scheduler = true,
    .place = place,
    .connect_holder = connect_holder,
    .accept_grant = accept_grant,
    .start_helpers = start_helpers,
    .requeue = requeue,
    .explain = explain,
    .ask_time_left = ask_time_left,
    .release = release,
    .clear = clear,
};
