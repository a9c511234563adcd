#include "gram/node/head_connection.h"

#include "common/io/socket_channel.h"
#include "common/util/backoff.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gram/node_protocol.h"

#include <string.h>
#include <unistd.h>

/* The agent may be restarting, or turning callers away while very many nodes call at once. */
static const double PATIENCE_SECONDS = 8, PAUSE_MIN_SECONDS = 0.1, PAUSE_MAX_SECONDS = 0.5;

/* Calls for slots overlap, so that a node of many ranks does not wait for each in turn; but only a
 * few, since the agent has them from every node at once. */
enum { LINE_COUNT = 4 };

struct slot {
    unsigned number;
    int socket;
};

/* Makes one connection at a time to the head, retrying until it succeeds or time runs out. */
struct head_dial {
    struct head *head;
    struct slot *slot; /* nullptr in the call to the manager */
    struct task *dial;
    struct psk_connect *call;
    double give_up_at;
    struct backoff backoff;
};

struct head {
    struct node *node;
    psk_connect_handler *handler;
    void *context;
    char *address;
    struct head_dial lines[LINE_COUNT];
    struct slot *slots;
    size_t slot_count, dialled, connected;
};

static void begin_call(struct head_dial *line, struct slot *slot)
{
    line->slot = slot;
    line->backoff = BACKOFF_RETRY(PAUSE_MIN_SECONDS, PAUSE_MAX_SECONDS);
    line->give_up_at = time_monotonic() + PATIENCE_SECONDS;
    task_soon(line->dial);
}

static void call_for_next_slot(struct head_dial *line)
{
    struct head *head = line->head;

    if (head->dialled < head->slot_count)
        begin_call(line, &head->slots[head->dialled++]);
}

static void answer(struct head_dial *line, struct channel *channel, const char *why)
{
    struct head *head = line->head;

    if (!line->slot) {
        head->handler(head->context, channel, why);
    } else if (!channel) {
        node_fail(head->node, REASON_NODE, EXIT_GRIDRUN, "%s", why);
    } else {
        line->slot->socket = socket_channel_unwrap(channel);
        head->connected++;
        call_for_next_slot(line);
        node_wake(head->node);
    }
}

static void call_ended(void *context, struct channel *channel, const char *why)
{
    struct head_dial *line = context;
    const struct head *head = line->head;
    struct error err;

    line->call = nullptr;
    if (channel) {
        answer(line, channel, nullptr);
    } else if (time_monotonic() < line->give_up_at) {
        task_after(line->dial, backoff_next(&line->backoff));
    } else {
        error_format(&err,
                     "it cannot reach its head at %s, port %d: %s; the site may need to set "
                     "lan_address",
                     head->address, head->node->config->port, why);
        answer(line, nullptr, err.text);
    }
}

static void dial(void *context)
{
    struct head_dial *line = context;
    const struct head *head = line->head;
    const struct node *node = head->node;
    struct psk_target target = {
        .host = head->address,
        .port = node->config->port,
        .caller = {.role = line->slot ? PSK_RANK : PSK_NODE,
                   .index = line->slot ? line->slot->number : (unsigned)node->index},
        .key = node->config->key,
    };

    snprintf(target.caller.job, sizeof target.caller.job, "%s", node->config->job);
    if (node->config->local)
        answer(line, socket_channel_open(node->loop, NODE_MANAGER_FD, nullptr), nullptr);
    else if (!head->address)
        answer(line, nullptr, "it cannot tell its head's address; the site must set lan_address");
    else
        line->call = psk_connect_start(node->loop, &target, call_ended, line);
}

static char *find_address(const struct node_config *config)
{
    const char *given = config->head;
    const char *variable = config->head_variable;
    const char *value = variable ? getenv(variable) : nullptr;

    return given || !value ? xstrdup(given) : xstrndup(value, strcspn(value, " "));
}

struct head *head_connect(struct node *node, psk_connect_handler *handler, void *context)
{
    struct head *head = xcalloc(1, sizeof *head);

    *head = (struct head){.node = node, .handler = handler, .context = context};
    head->address = find_address(node->config);
    for (struct head_dial *line = head->lines; line < head->lines + LINE_COUNT; line++)
        *line = (struct head_dial){.head = head, .dial = task_create(node->loop, dial, line)};
    begin_call(head->lines, nullptr);
    return head;
}

void head_connect_slots(struct head *head)
{
    const struct node *node = head->node;
    bool local = node->config->local;

    if (!node->orders->routes)
        return;
    for (size_t i = 0; i < node->orders->run_count; i++) {
        const struct slot_run *run = &node->orders->runs[i];
        for (uint32_t number = run->first_slot; number < run->first_slot + run->count; number++)
            *ARRAY_APPEND(head->slots, head->slot_count) =
                (struct slot){number, local ? NODE_FIRST_GATEWAY_FD + (int)number : -1};
    }
    if (local)
        head->connected = head->dialled = head->slot_count;
    for (size_t k = 0; k < LINE_COUNT; k++)
        call_for_next_slot(&head->lines[k]);
}

bool head_has_gateway_sockets(const struct head *head)
{
    return head->connected == head->slot_count;
}

int head_take_gateway_socket(struct head *head, size_t position)
{
    if (position >= head->slot_count)
        return -1;
    int socket = head->slots[position].socket;
    head->slots[position].socket = -1;
    return socket;
}

void head_destroy(struct head *head)
{
    for (size_t i = 0; i < head->slot_count; i++)
        if (head->slots[i].socket >= 0)
            close(head->slots[i].socket);
    for (size_t i = 0; i < LINE_COUNT; i++) {
        psk_connect_cancel(head->lines[i].call);
        task_destroy(head->lines[i].dial);
    }
    free(head->slots);
    free(head->address);
    free(head);
}
