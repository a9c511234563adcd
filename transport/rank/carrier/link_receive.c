#include "transport/rank/carrier/link_receive.h"

#include "transport/rank/heap.h"
#include "transport/rank/ucx/datatype.h"
#include "transport/rank/ucx/worker.h"

#include <string.h>
#include <utlist.h>

/* A message that could not be dealt with as its envelope came. */
struct message {
    struct transfer transfer; /* of its body; first, so that a cast leads back here */
    struct message *prev, *next;
    struct message *prev_unfetched, *next_unfetched;
    enum { BODY_AT_SENDER, BODY_COMING, BODY_HERE } state;
    const char *body;             /* nullptr if it goes straight to the receive's memory */
    char *heap;                   /* the body, if that is to be freed */
    struct link_request *send;    /* owns the body, in a rank's message to itself */
    struct link_request *receive; /* once it has met one */
    struct envelope envelope;     /* last, as a header and a short body follow it */
};

static struct source {
    struct message *unfetched; /* in BODY_AT_SENDER, oldest first */
    struct message *active;    /* in order, of which the first is waiting for its body */
} *sources;

static struct link_request *posted;
static struct message *unexpected, *own;
static struct worker_handler handlers[WORKER_HANDLER_MAX];

static const char *header_of(const struct envelope *envelope)
{
    return (const char *)(envelope + 1);
}

static struct message *keep(const struct envelope *envelope)
{
    const size_t extra = envelope->header_length + (envelope->body_tag ? 0 : envelope->length);
    struct message *message = heap_resize(nullptr, sizeof *message + extra);

    *message = (struct message){.envelope = *envelope};
    memcpy(message + 1, header_of(envelope), extra);
    if (!envelope->body_tag) {
        message->state = BODY_HERE;
        message->body = header_of(&message->envelope) + envelope->header_length;
    }
    return message;
}

static void destroy(struct message *message)
{
    if (message->send)
        link_request_queue(message->send);
    free(message->heap);
    free(message);
}

/* `body` is nullptr if the data is in its place already. */
static void fill(struct link_request *receive, const struct envelope *envelope, const char *body)
{
    receive->found = (ucp_tag_recv_info_t){envelope->tag, envelope->length};
    if (envelope->length > receive->data.length)
        receive->status = UCS_ERR_MESSAGE_TRUNCATED;
    else if (body)
        receive->status = link_data_unpack(&receive->data, body, envelope->length);
    link_request_queue(receive);
}

static void call_handler(const struct envelope *envelope, const char *body)
{
    const struct worker_handler *handler = &handlers[envelope->tag];

    if (handler->whole)
        handler->whole(handler->argument, (void *)body, envelope->length, nullptr, 0);
    else
        handler->split(handler->argument, header_of(envelope), envelope->header_length,
                       (void *)body, envelope->length, &(ucp_am_recv_param_t){});
}

/* MPICH relies on the order of one sender's active messages, whatever their lengths. */
static void call_handlers(struct source *source)
{
    while (source->active && source->active->state == BODY_HERE) {
        struct message *message = source->active;

        DL_DELETE(source->active, message);
        call_handler(&message->envelope, message->body);
        destroy(message);
    }
}

static void on_body_here(struct transfer *transfer)
{
    struct message *message = (struct message *)transfer;

    message->state = BODY_HERE;
    if (message->envelope.kind == ENVELOPE_ACTIVE) {
        call_handlers(&sources[message->envelope.source]);
    } else if (message->receive) {
        fill(message->receive, &message->envelope, message->body);
        destroy(message);
    }
}

static void fetch(struct message *message)
{
    const struct link_data *data = message->receive ? &message->receive->data : nullptr;
    const bool fits =
        data && link_data_is_contiguous(data) && message->envelope.length <= data->length;

    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in that list */
    DL_DELETE2(sources[message->envelope.source].unfetched, message, prev_unfetched,
               next_unfetched);
    if (!fits)
        message->body = message->heap = heap_resize(nullptr, message->envelope.length + 1);
    message->state = BODY_COMING;
    message->transfer.done = on_body_here;
    link_wire_receive_body(&message->transfer, &message->envelope,
                           fits ? data->memory : message->heap);
}

/* A sender's tags come round again. A body that is still waiting under this one is fetched now, so
 * that the two cannot change places. */
static void note_unfetched(struct message *message)
{
    struct source *source = &sources[message->envelope.source];

    if (source->unfetched && source->unfetched->envelope.body_tag == message->envelope.body_tag)
        fetch(source->unfetched);
    DL_APPEND2(source->unfetched, message, prev_unfetched, next_unfetched);
}

static void meet(struct message *message, struct link_request *receive)
{
    message->receive = receive;
    if (message->state == BODY_AT_SENDER)
        fetch(message);
    else if (message->state == BODY_HERE)
        on_body_here(&message->transfer);
}

static struct link_request *take_posted(ucp_tag_t tag)
{
    struct link_request *receive;

    DL_FOREACH (posted, receive) {
        if (((receive->tag ^ tag) & receive->mask) == 0) {
            DL_DELETE(posted, receive);
            break;
        }
    }
    return receive;
}

static void admit(struct message *message)
{
    struct source *source = &sources[message->envelope.source];

    if (message->state == BODY_AT_SENDER)
        note_unfetched(message);
    if (message->envelope.kind == ENVELOPE_ACTIVE) {
        DL_APPEND(source->active, message);
        if (message->state == BODY_AT_SENDER)
            fetch(message);
        call_handlers(source);
        return;
    }
    struct link_request *receive = take_posted(message->envelope.tag);
    if (receive)
        meet(message, receive);
    else
        DL_APPEND(unexpected, message);
}

/* A short message that nothing holds up is used where it lies. */
static void arrive(const struct envelope *envelope)
{
    const char *body = header_of(envelope) + envelope->header_length;

    if (envelope->body_tag
        || (envelope->kind == ENVELOPE_ACTIVE && sources[envelope->source].active)) {
        admit(keep(envelope));
    } else if (envelope->kind == ENVELOPE_ACTIVE) {
        call_handler(envelope, body);
    } else {
        struct link_request *receive = take_posted(envelope->tag);
        struct message *message = receive ? nullptr : keep(envelope);

        if (receive)
            fill(receive, envelope, body);
        else
            DL_APPEND(unexpected, message);
    }
}

void link_receive_own(const struct envelope *envelope, const char *body, struct link_request *send)
{
    struct message *message = keep(envelope);

    if (envelope->body_tag) {
        message->state = BODY_HERE;
        message->body = body;
        message->send = send;
        send->transfer.waiting++;
    }
    DL_APPEND(own, message);
}

static unsigned admit_own(void)
{
    struct message *batch = own, *message, *next;
    unsigned count = 0;

    own = nullptr;
    DL_FOREACH_SAFE (batch, message, next) {
        admit(message);
        count++;
    }
    return count;
}

static unsigned progress(ucp_worker_h)
{
    const struct envelope *envelope = link_wire_next_envelope();
    unsigned events = admit_own();

    if (envelope) {
        arrive(envelope);
        events++;
    }
    events += link_wire_advance();
    return events + link_request_finish_queued();
}

static ucp_tag_message_h probe(ucp_worker_h, ucp_tag_t tag, ucp_tag_t mask, int remove,
                               ucp_tag_recv_info_t *found)
{
    struct message *message;

    DL_FOREACH (unexpected, message) {
        if (((message->envelope.tag ^ tag) & mask) == 0) {
            *found = (ucp_tag_recv_info_t){message->envelope.tag, message->envelope.length};
            if (remove)
                DL_DELETE(unexpected, message);
            break;
        }
    }
    return (ucp_tag_message_h)message;
}

static ucs_status_ptr_t receive_probed(ucp_worker_h, void *memory, size_t count,
                                       ucp_tag_message_h message,
                                       const ucp_request_param_t *parameters)
{
    struct link_request *receive =
        link_request_create(BUFFER_RECEIVE, memory, count, datatype_of(parameters), parameters);

    meet((struct message *)message, receive);
    return link_request_handle(receive);
}

static ucs_status_ptr_t receive_tagged(ucp_worker_h worker, void *memory, size_t count,
                                       ucp_tag_t tag, ucp_tag_t mask,
                                       const ucp_request_param_t *parameters)
{
    ucp_tag_message_h message = probe(worker, tag, mask, true, &(ucp_tag_recv_info_t){});

    if (message)
        return receive_probed(worker, memory, count, message, parameters);

    struct link_request *receive =
        link_request_create(BUFFER_RECEIVE, memory, count, datatype_of(parameters), parameters);
    receive->tag = tag;
    receive->mask = mask;
    DL_APPEND(posted, receive);
    return link_request_handle(receive);
}

/* The callback comes before the return, which vendor_withdraw() relies on. To cancel a send,
 * MPICH 5 can pass a handle that has ended, so the handle is only compared. */
static void cancel(ucp_worker_h, void *handle)
{
    struct link_request *receive = posted;

    while (receive && link_request_handle(receive) != handle)
        receive = receive->next;
    if (!receive)
        return;
    DL_DELETE(posted, receive);
    receive->status = UCS_ERR_CANCELED;
    link_request_finish(receive);
}

static ucs_status_t set_handler(unsigned id, struct worker_handler handler)
{
    if (id >= WORKER_HANDLER_MAX)
        return UCS_ERR_INVALID_PARAM;
    handlers[id] = handler;
    return UCS_OK;
}

static ucs_status_t set_whole_handler(ucp_worker_h worker, uint16_t id, ucp_am_callback_t callback,
                                      void *argument, uint32_t flags)
{
    (void)worker, (void)flags;
    return set_handler(id, (struct worker_handler){.whole = callback, .argument = argument});
}

static ucs_status_t set_split_handler(ucp_worker_h, const ucp_am_handler_param_t *handler)
{
    void *argument = handler->field_mask & UCP_AM_HANDLER_PARAM_FIELD_ARG ? handler->arg : nullptr;

    return set_handler(handler->id,
                       (struct worker_handler){.split = handler->cb, .argument = argument});
}

void link_receive_install(struct real_functions *functions)
{
    functions->ucp_request_cancel = cancel;
    functions->ucp_tag_msg_recv_nbx = receive_probed;
    functions->ucp_tag_probe_nb = probe;
    functions->ucp_tag_recv_nbx = receive_tagged;
    functions->ucp_worker_progress = progress;
    functions->ucp_worker_set_am_handler = set_whole_handler;
    functions->ucp_worker_set_am_recv_handler = set_split_handler;
}

void link_receive_start(int size)
{
    sources = heap_zeroed(size, sizeof *sources);
}
