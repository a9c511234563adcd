#include "transport/rank/core/match.h"

#include "transport/rank/core/outbound.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"
#include "transport/rank/ucx/pace.h"
#include "transport/rank/ucx/private_tag.h"

#include <utlist.h>

/* Set in the handle of a routed message that a probe has taken; UCX's handles are aligned. */
enum { ROUTED_MESSAGE = 1 };

static bool tags_match(ucp_tag_t sent, ucp_tag_t wanted, ucp_tag_t mask)
{
    return ((sent ^ wanted) & mask) == 0;
}

static void unpost(struct request *receive)
{
    if (receive->posted)
        DL_DELETE(receive->worker->posted, receive);
    receive->posted = false;
}

static void on_twin_done(void *twin, ucs_status_t status, const ucp_tag_recv_info_t *info,
                         void *user_data)
{
    struct request *receive = user_data;

    (void)twin;
    if (status != UCS_ERR_CANCELED)
        receive->received = *info;
    else if (!receive->posted)
        process_fail("UCX matches tags in the network card here, where messages from other sites "
                     "cannot be matched; unset UCX_RC_TM_ENABLE and its like");
    receive->twin = NULL;
    if (receive->withdrawing)
        return;
    unpost(receive);
    receive->status = status;
    receive->holds = 0;
    if (!receive->starting)
        request_finish(receive);
}

/* Returns false if UCX has begun to fill the receive. It leaves the list either way. */
static bool withdraw_twin(struct request *receive)
{
    receive->withdrawing = true;
    real.ucp_request_cancel(receive->worker->real, receive->twin);
    receive->withdrawing = false;
    unpost(receive);
    return !receive->twin;
}

void match_arrival(struct worker *worker, struct arrival *arrival, bool holds)
{
    struct request *receive, *next;

    if (!holds) {
        DL_APPEND(worker->unseen, arrival);
        worker->has_unseen = true;
        return;
    }
    DL_FOREACH_SAFE (worker->posted, receive, next) {
        if (tags_match(arrival->tag, receive->tag, receive->tag_mask) && withdraw_twin(receive)) {
            arrival_match(arrival, receive);
            return;
        }
    }
    DL_APPEND(worker->unexpected, arrival);
}

void match_unseen(struct worker *worker)
{
    struct arrival *arrival, *next;

    if (!worker->unseen)
        return;
    DL_FOREACH_SAFE (worker->unseen, arrival, next)
        match_arrival(worker, arrival, true);
    worker->unseen = NULL;
    worker->has_unseen = false;
}

static struct arrival *find_unexpected(struct worker *worker, ucp_tag_t tag, ucp_tag_t mask)
{
    struct arrival *arrival;

    DL_FOREACH (worker->unexpected, arrival)
        if (tags_match(arrival->tag, tag, mask))
            break;
    return arrival;
}

static void notify_received(struct request *receive)
{
    receive->callback.receive(request_handle(receive), receive->status, &receive->received,
                              receive->user_data);
}

static struct request *create_receive(struct worker *worker, void *memory, size_t count,
                                      const ucp_request_param_t *parameters)
{
    struct request *receive = request_create(worker, true);

    buffer_open(&receive->buffer, BUFFER_RECEIVE, memory, count, buffer_datatype(parameters));
    if (parameters->op_attr_mask & UCP_OP_ATTR_FIELD_CALLBACK)
        receive->notify = notify_received;
    receive->callback.receive = parameters->cb.recv;
    receive->user_data = parameters->user_data;
    receive->posted = receive->withdrawing = false;
    return receive;
}

/* MPICH asks for a request and a callback even when the message is there already. With its own
 * shared memory it ties a wildcard receive's two halves together only after this call, and would
 * wait for ever if the callback came before that. */
static void *hand_over(struct request *receive, bool finished)
{
    void *handle = request_handle(receive);

    if (finished && mpi_context.has_own_shared_memory) {
        gateway_lock();
        request_queue(receive);
        gateway_unlock();
    } else if (finished) {
        request_finish(receive);
    }
    return handle;
}

static void *receive_routed(struct request *receive, struct arrival *arrival)
{
    gateway_lock();
    arrival_match(arrival, receive);
    outbound_write();
    receive->starting = false;
    bool finished = receive->holds == 0;
    gateway_unlock();
    pace_note(PACE_ROUTED);
    return hand_over(receive, finished);
}

static void *post_twice(struct request *receive, void *memory, size_t count,
                        const ucp_request_param_t *parameters)
{
    ucp_request_param_t twin_parameters = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA
                        | UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
        .cb.recv = on_twin_done,
        .user_data = receive,
        .datatype = buffer_datatype(parameters),
    };

    if (receive->buffer.kind == UCP_DATATYPE_GENERIC) {
        twin_parameters.datatype = buffer_proxy_datatype();
        memory = &receive->buffer;
        count = 1;
    }
    void *twin = real.ucp_tag_recv_nbx(receive->worker->real, memory, count, receive->tag,
                                       receive->tag_mask, &twin_parameters);
    if (UCS_PTR_IS_ERR(twin)) {
        request_discard(receive);
        return twin;
    }
    /* UCX still calls back, and frees the twin only then. */
    real.ucp_request_release(twin);
    receive->starting = false;
    if (receive->holds > 0) {
        receive->twin = twin;
        receive->posted = true;
        DL_APPEND(receive->worker->posted, receive);
    }
    pace_note(PACE_CALL);
    return hand_over(receive, receive->holds == 0);
}

PROCESS_EXPORT ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *buffer, size_t count,
                                                 ucp_tag_t tag, ucp_tag_t tag_mask,
                                                 const ucp_request_param_t *param)
{
    struct worker *ours = worker_find_routing(worker);

    if (!ours)
        return real.ucp_tag_recv_nbx(worker, buffer, count, tag, tag_mask, param);

    tag = mark_tag(tag);
    struct request *receive = create_receive(ours, buffer, count, param);
    struct arrival *arrival = find_unexpected(ours, tag, tag_mask);
    if (arrival) {
        DL_DELETE(ours->unexpected, arrival);
        return receive_routed(receive, arrival);
    }
    receive->tag = tag;
    receive->tag_mask = tag_mask;
    return post_twice(receive, buffer, count, param);
}

PROCESS_EXPORT ucp_tag_message_h ucp_tag_probe_nb(ucp_worker_h worker, ucp_tag_t tag,
                                                  ucp_tag_t tag_mask, int remove,
                                                  ucp_tag_recv_info_t *info)
{
    struct worker *ours = worker_find_routing(worker);
    struct arrival *arrival = ours ? find_unexpected(ours, tag, tag_mask) : NULL;

    if (!arrival)
        return real.ucp_tag_probe_nb(worker, tag, tag_mask, remove, info);
    info->sender_tag = arrival->tag;
    info->length = arrival->length;
    if (remove)
        DL_DELETE(ours->unexpected, arrival);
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
