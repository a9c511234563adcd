#include "gram/holder/head_search.h"

#include "common/util/memory.h"
#include "common/util/units.h"
#include "transport/overlay/psk_connect.h"

/* The agent may be restarting. */
static const double PATIENCE_SECONDS = 8, PAUSE_SECONDS = 0.5;

struct candidate {
    struct head_search *search;
    const char *address;
    struct task *dialer;
    struct psk_connect *call;
};

struct head_search {
    struct event_base *loop;
    const struct holder_config *config;
    head_search_handler *handler;
    void *context;
    struct candidate *candidates;
    size_t left; /* that have not been given up */
    double give_up_at;
};

static void stop(struct head_search *search)
{
    for (size_t i = 0; i < search->config->heads.count; i++) {
        psk_connect_cancel(search->candidates[i].call);
        search->candidates[i].call = nullptr;
        task_cancel(search->candidates[i].dialer);
    }
}

static void call_ended(void *context, struct channel *channel, const char *why)
{
    struct candidate *candidate = context;
    struct head_search *search = candidate->search;
    struct error err;

    candidate->call = nullptr;
    if (channel) {
        stop(search);
        search->handler(search->context, channel, candidate->address);
    } else if (time_monotonic() < search->give_up_at) {
        task_after(candidate->dialer, PAUSE_SECONDS);
    } else if (--search->left == 0) {
        error_format(&err, "cannot reach its head at %s%s, port %d: %s", candidate->address,
                     search->config->heads.count > 1 ? " or any other address" : "",
                     search->config->node.port, why);
        search->handler(search->context, nullptr, err.text);
    }
}

static void dial(void *context)
{
    struct candidate *candidate = context;
    const struct node_config *node = &candidate->search->config->node;
    struct psk_target target = {candidate->address, node->port, {.role = PSK_NODE}, node->key};

    snprintf(target.caller.job, sizeof target.caller.job, "%s", node->job);
    candidate->call = psk_connect_start(candidate->search->loop, &target, call_ended, candidate);
}

struct head_search *head_search_start(struct event_base *loop, const struct holder_config *config,
                                      head_search_handler *handler, void *context)
{
    struct head_search *search = xcalloc(1, sizeof *search);
    size_t count = config->heads.count;

    *search = (struct head_search){loop,
                                   config,
                                   handler,
                                   context,
                                   xcalloc(count, sizeof(struct candidate)),
                                   count,
                                   time_monotonic() + PATIENCE_SECONDS};
    for (size_t i = 0; i < count; i++) {
        struct candidate *candidate = &search->candidates[i];
        *candidate = (struct candidate){search, config->heads.items[i],
                                        task_create(loop, dial, candidate), nullptr};
        task_soon(candidate->dialer);
    }
    return search;
}

void head_search_destroy(struct head_search *search)
{
    stop(search);
    for (size_t i = 0; i < search->config->heads.count; i++)
        task_destroy(search->candidates[i].dialer);
    free(search->candidates);
    free(search);
}
