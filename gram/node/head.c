#include "gram/node/head.h"

#include "common/json.h"
#include "common/memory.h"
#include "common/units.h"
#include "common/wire.h"
#include "gram/node_protocol.h"

#include <string.h>
#include <unistd.h>

/* The agent may be restarting, or turning callers away while very many nodes call at once. */
static const double PATIENCE_SECONDS = 8, PAUSE_SECONDS = 0.2;

struct slot {
    unsigned number;
    int socket;
};

/* Calls go one at a time: the manager's, and then each slot's. */
struct head {
    struct node *node;
    call_handler *handler; /* NULL once it was called */
    void *context;
    char *address;
    struct task *dial;
    struct call *call;
    double give_up_at;
    struct slot *slots;
    size_t slot_count, connected;
};

static void dial_next(struct head *head)
{
    head->give_up_at = time_monotonic() + PATIENCE_SECONDS;
    task_soon(head->dial);
}

static void answer(struct head *head, struct channel *wire, const char *why)
{
    call_handler *handler = head->handler;

    head->handler = NULL;
    if (handler) {
        handler(head->context, wire, why);
    } else if (!wire) {
        node_fail(head->node, REASON_NODE, EXIT_GRIDRUN, "%s", why);
    } else {
        head->slots[head->connected++].socket = wire_unwrap(wire);
        if (head->connected < head->slot_count)
            dial_next(head);
        node_wake(head->node);
    }
}

static void call_ended(void *context, struct channel *wire, const char *why)
{
    struct head *head = context;
    struct error err;

    head->call = NULL;
    if (wire) {
        answer(head, wire, NULL);
    } else if (time_monotonic() < head->give_up_at) {
        task_after(head->dial, PAUSE_SECONDS);
    } else {
        error_format(&err,
                     "it cannot reach its head at %s, port %ld: %s; the site may need to set "
                     "lan_address",
                     head->address, json_get_integer(head->node->briefing, "port"), why);
        answer(head, NULL, err.text);
    }
}

static void dial(void *context)
{
    struct head *head = context;
    const struct node *node = head->node;
    struct call_target target = {
        .host = head->address,
        .port = (int)json_get_integer(node->briefing, "port"),
        .caller = {.role = head->handler ? PSK_NODE : PSK_RANK,
                   .index =
                       head->handler ? (unsigned)node->index : head->slots[head->connected].number},
        .key = json_get_string(node->briefing, "key"),
    };

    snprintf(target.caller.job, sizeof target.caller.job, "%s",
             json_get_string(node->briefing, "job"));
    if (json_get_flag(node->briefing, "local"))
        answer(head, wire_open(node->loop, NODE_MANAGER_FD, NULL), NULL);
    else if (!head->address)
        answer(head, NULL, "it cannot tell its head's address; the site must set lan_address");
    else
        head->call = call_start(node->loop, &target, call_ended, head);
}

static char *find_address(const json_t *briefing)
{
    const char *given = json_get_string(briefing, "head");
    const char *variable = json_get_string(briefing, "head_variable");
    const char *value = variable ? getenv(variable) : NULL;

    return given || !value ? xstrdup(given) : xstrndup(value, strcspn(value, " "));
}

struct head *head_connect(struct node *node, call_handler *handler, void *context)
{
    struct head *head = xcalloc(1, sizeof *head);

    *head = (struct head){.node = node, .handler = handler, .context = context};
    head->address = find_address(node->briefing);
    head->dial = task_create(node->loop, dial, head);
    dial_next(head);
    return head;
}

void head_connect_slots(struct head *head)
{
    const struct node *node = head->node;
    bool local = json_get_flag(node->briefing, "local");
    json_t *run;
    size_t i;

    if (!json_get_flag(node->orders, "routes"))
        return;
    json_array_foreach (json_object_get(node->orders, "runs"), i, run) {
        int subjob, first = 0, count = 0;
        json_unpack(run, "[iii]", &subjob, &first, &count);
        for (int number = first; number < first + count; number++)
            *ARRAY_APPEND(head->slots, head->slot_count) =
                (struct slot){(unsigned)number, local ? NODE_FIRST_GATEWAY_FD + number : -1};
    }
    if (local)
        head->connected = head->slot_count;
    else if (head->slot_count)
        dial_next(head);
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
    call_cancel(head->call);
    task_destroy(head->dial);
    free(head->slots);
    free(head->address);
    free(head);
}
