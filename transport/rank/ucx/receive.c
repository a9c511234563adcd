/* Receives and probes, which must see the messages of both routes: see core/match.h. A receive's
 * copy in UCX is its "twin". */
#include "transport/rank/core/match.h"
#include "transport/rank/core/outbound.h"
#include "transport/rank/core/vendor.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"
#include "transport/rank/ucx/operation.h"
#include "transport/rank/ucx/pace.h"
#include "transport/rank/ucx/private_tag.h"

#include <stdlib.h>

/* Set in the handle of a routed message that a probe has taken; UCX's handles are aligned. */
enum { ROUTED_MESSAGE = 1 };

static void on_twin_done(void *, ucs_status_t status, const ucp_tag_recv_info_t *info,
                         void *user_data)
{
    struct operation *receive = user_data;
    struct request *request = &receive->request;

    if (status != UCS_ERR_CANCELED) {
        request->sent_tag = info->sender_tag;
        request->sent_length = info->length;
    } else if (!request->posted) {
        process_fail("UCX matches tags in the network card here, where messages from other sites "
                     "cannot be matched; unset UCX_RC_TM_ENABLE and its like");
    }
    receive->twin = nullptr;
    if (receive->withdrawing)
        return;
    match_unpost(request);
    receive->status = status;
    request->holds = 0;
    if (!request->starting)
        operation_finish(receive);
}

bool vendor_withdraw(struct request *request)
{
    struct operation *receive = operation_of(request);

    receive->withdrawing = true;
    real.ucp_request_cancel(worker_of(request->mailbox)->real, receive->twin);
    receive->withdrawing = false;
    return !receive->twin;
}

static void call_handler(struct operation *operation)
{
    const struct request *request = &operation->request;
    const struct worker_handler *handler =
        &worker_of(request->mailbox)->handlers[request->envelope.handler];
    size_t header_length = request->envelope.header_length;
    char *body = request->buffer.bytes;

    if (handler->whole)
        handler->whole(handler->argument, body, request->buffer.length, nullptr, 0);
    else
        handler->split(handler->argument, body, header_length, body + header_length,
                       request->buffer.length - header_length, &(ucp_am_recv_param_t){});
    free(body);
}

struct request *vendor_receive_active(struct mailbox *mailbox, const struct wire_header *envelope)
{
    struct worker *worker = worker_of(mailbox);

    if (envelope->handler >= WORKER_HANDLER_MAX
        || !(worker->handlers[envelope->handler].whole
             || worker->handlers[envelope->handler].split))
        return nullptr;
    struct operation *operation = operation_create(worker, false);
    operation->request.envelope = *envelope;
    operation->request.starting = false;
    operation->notify = call_handler;
    operation->released = true;
    operation_open(operation, BUFFER_RECEIVE, process_allocate(envelope->length), envelope->length,
                   ucp_dt_make_contig(1));
    return &operation->request;
}

static void notify_received(struct operation *receive)
{
    const ucp_tag_recv_info_t info = {receive->request.sent_tag, receive->request.sent_length};

    receive->callback.receive(operation_handle(receive), receive->status, &info,
                              receive->user_data);
}

static struct operation *create_receive(struct worker *worker, void *memory, size_t count,
                                        const ucp_request_param_t *parameters)
{
    struct operation *receive = operation_create(worker, true);

    operation_open(receive, BUFFER_RECEIVE, memory, count, datatype_of(parameters));
    if (parameters->op_attr_mask & UCP_OP_ATTR_FIELD_CALLBACK)
        receive->notify = notify_received;
    receive->callback.receive = parameters->cb.recv;
    receive->user_data = parameters->user_data;
    return receive;
}

/* MPICH asks for a request and a callback even when the message is there already. With its own
 * shared memory it ties a wildcard receive's two halves together only after this call, and would
 * wait for ever if the callback came before that. */
static void *hand_over(struct operation *receive, bool finished)
{
    void *handle = operation_handle(receive);

    if (finished && mpi_context.has_own_shared_memory) {
        gateway_lock();
        request_queue(&receive->request);
        gateway_unlock();
    } else if (finished) {
        operation_finish(receive);
    }
    return handle;
}

static void *receive_routed(struct operation *receive, struct arrival *arrival)
{
    gateway_lock();
    arrival_match(arrival, &receive->request);
    outbound_write();
    receive->request.starting = false;
    bool finished = receive->request.holds == 0;
    gateway_unlock();
    pace_note(PACE_ROUTED);
    return hand_over(receive, finished);
}

static void *post_twice(struct operation *receive, void *memory, size_t count,
                        const ucp_request_param_t *parameters)
{
    ucp_request_param_t twin_parameters = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA
                        | UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
        .cb.recv = on_twin_done,
        .user_data = receive,
        .datatype = datatype_of(parameters),
    };

    if (receive->request.buffer.kind == BUFFER_PACKED) {
        twin_parameters.datatype = datatype_proxy();
        memory = &receive->request.buffer;
        count = 1;
    }
    void *twin =
        real.ucp_tag_recv_nbx(worker_of(receive->request.mailbox)->real, memory, count,
                              receive->request.tag, receive->request.tag_mask, &twin_parameters);
    if (UCS_PTR_IS_ERR(twin)) {
        operation_discard(receive);
        return twin;
    }
    /* UCX still calls back, and frees the twin only then. */
    real.ucp_request_release(twin);
    receive->request.starting = false;
    if (receive->request.holds > 0) {
        receive->twin = twin;
        match_post(&receive->request);
    }
    pace_note(PACE_CALL);
    return hand_over(receive, receive->request.holds == 0);
}

PROCESS_EXPORT ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *buffer, size_t count,
                                                 ucp_tag_t tag, ucp_tag_t tag_mask,
                                                 const ucp_request_param_t *param)
{
    struct worker *ours = worker_find_routing(worker);

    if (!ours)
        return real.ucp_tag_recv_nbx(worker, buffer, count, tag, tag_mask, param);

    tag = mark_tag(tag);
    struct operation *receive = create_receive(ours, buffer, count, param);
    struct arrival *arrival = match_probe(&ours->mailbox, tag, tag_mask, true);
    if (arrival)
        return receive_routed(receive, arrival);
    receive->request.tag = tag;
    receive->request.tag_mask = tag_mask;
    return post_twice(receive, buffer, count, param);
}

PROCESS_EXPORT ucp_tag_message_h ucp_tag_probe_nb(ucp_worker_h worker, ucp_tag_t tag,
                                                  ucp_tag_t tag_mask, int remove,
                                                  ucp_tag_recv_info_t *info)
{
    struct worker *ours = worker_find_routing(worker);
    struct arrival *arrival = ours ? match_probe(&ours->mailbox, tag, tag_mask, remove) : nullptr;

    if (!arrival)
        return real.ucp_tag_probe_nb(worker, tag, tag_mask, remove, info);
    info->sender_tag = arrival->tag;
    info->length = arrival->length;
    return (ucp_tag_message_h)((char *)arrival + ROUTED_MESSAGE);
}

PROCESS_EXPORT ucs_status_ptr_t ucp_tag_msg_recv_nbx(ucp_worker_h worker, void *buffer,
                                                     size_t count, ucp_tag_message_h message,
                                                     const ucp_request_param_t *param)
{
    if (!((uintptr_t)message & ROUTED_MESSAGE))
        return real.ucp_tag_msg_recv_nbx(worker, buffer, count, message, param);
    return receive_routed(create_receive(worker_find(worker), buffer, count, param),
                          (struct arrival *)((char *)message - ROUTED_MESSAGE));
}
