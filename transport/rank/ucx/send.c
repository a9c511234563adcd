/* Tagged and active messages: to UCX within the site, and to the gateway beyond it. */
#include "transport/rank/core/outbound.h"
#include "transport/rank/core/vendor.h"
#include "transport/rank/files/remote_file.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/endpoint.h"
#include "transport/rank/ucx/operation.h"
#include "transport/rank/ucx/pace.h"
#include "transport/rank/ucx/private_tag.h"

static void notify_sent(struct operation *send)
{
    send->callback.send(operation_handle(send), send->status, send->user_data);
}

static void notify_sent_plainly(struct operation *send)
{
    send->callback.plain(operation_handle(send), send->status);
}

static struct operation *create_send(const struct endpoint *endpoint, struct wire_header envelope,
                                     const ucp_request_param_t *parameters)
{
    struct operation *send = operation_create(endpoint->worker, true);

    send->request.envelope = envelope;
    send->request.envelope.mailbox = endpoint->remote_worker;
    if (parameters && parameters->op_attr_mask & UCP_OP_ATTR_FIELD_CALLBACK) {
        send->notify = notify_sent;
        send->callback.send = parameters->cb.send;
        send->user_data = parameters->user_data;
    }
    return send;
}

/* As in UCX, a send that is over at once returns nullptr and has no callback. */
static ucs_status_ptr_t route(const struct endpoint *endpoint, struct operation *send)
{
    vendor_require_host(&send->request.buffer);
    endpoint_count(endpoint, send->request.buffer.length);
    gateway_lock();
    outbound_send(endpoint->peer, &send->request);
    outbound_write();
    send->request.starting = false;
    bool finished = send->request.holds == 0;
    gateway_unlock();
    pace_note(PACE_ROUTED);
    if (!finished)
        return operation_handle(send);
    operation_discard(send);
    return nullptr;
}

static ucs_status_ptr_t route_tagged(const struct endpoint *endpoint, enum wire_kind kind,
                                     const void *memory, size_t count, ucp_tag_t tag,
                                     const ucp_request_param_t *parameters)
{
    struct operation *send =
        create_send(endpoint, (struct wire_header){.kind = kind, .tag = tag}, parameters);

    operation_open(send, BUFFER_SEND, memory, count, datatype_of(parameters));
    return route(endpoint, send);
}

static ucs_status_ptr_t send_tagged(typeof(&ucp_tag_send_nbx) vendor_send, enum wire_kind kind,
                                    ucp_ep_h handle, const void *memory, size_t count,
                                    ucp_tag_t tag, const ucp_request_param_t *parameters)
{
    const struct endpoint *endpoint = endpoint_find(handle);

    remote_release();
    pace_note(PACE_VENDOR);
    if (!endpoint)
        return vendor_send(handle, memory, count, tag, parameters);
    if (endpoint->peer)
        return route_tagged(endpoint, kind, memory, count, tag, parameters);

    ucs_status_ptr_t result = vendor_send(endpoint->real, memory, count, tag, parameters);
    endpoint_count(endpoint, datatype_length_sent(memory, count, datatype_of(parameters)));
    return result;
}

PROCESS_EXPORT ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void *buffer, size_t count,
                                                 ucp_tag_t tag, const ucp_request_param_t *param)
{
    tag = mark_tag(tag);
    return send_tagged(real.ucp_tag_send_nbx, WIRE_TAGGED, ep, buffer, count, tag, param);
}

PROCESS_EXPORT ucs_status_ptr_t ucp_tag_send_sync_nbx(ucp_ep_h ep, const void *buffer, size_t count,
                                                      ucp_tag_t tag,
                                                      const ucp_request_param_t *param)
{
    return send_tagged(real.ucp_tag_send_sync_nbx, WIRE_SYNCHRONOUS, ep, buffer, count, tag, param);
}

PROCESS_EXPORT ucs_status_ptr_t ucp_am_send_nb(ucp_ep_h ep, uint16_t id, const void *buffer,
                                               size_t count, ucp_datatype_t datatype,
                                               ucp_send_callback_t cb, unsigned flags)
{
    const struct endpoint *endpoint = endpoint_find(ep);

    remote_release();
    pace_note(PACE_VENDOR);
    if (!endpoint)
        return real.ucp_am_send_nb(ep, id, buffer, count, datatype, cb, flags);
    if (!endpoint->peer) {
        ucs_status_ptr_t result =
            real.ucp_am_send_nb(endpoint->real, id, buffer, count, datatype, cb, flags);

        endpoint_count(endpoint, datatype_length_sent(buffer, count, datatype));
        return result;
    }

    struct operation *send =
        create_send(endpoint, (struct wire_header){.kind = WIRE_ACTIVE, .handler = id}, nullptr);
    send->notify = notify_sent_plainly;
    send->callback.plain = cb;
    operation_open(send, BUFFER_SEND, buffer, count, datatype);
    return route(endpoint, send);
}

/* MPICH packs the data of these itself, so `count` is in bytes. */
PROCESS_EXPORT ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header,
                                                size_t header_length, const void *buffer,
                                                size_t count, const ucp_request_param_t *param)
{
    const struct endpoint *endpoint = endpoint_find(ep);

    remote_release();
    pace_note(PACE_VENDOR);
    if (!endpoint)
        return real.ucp_am_send_nbx(ep, id, header, header_length, buffer, count, param);
    if (!endpoint->peer) {
        endpoint_count(endpoint, header_length + count);
        return real.ucp_am_send_nbx(endpoint->real, id, header, header_length, buffer, count,
                                    param);
    }
    if (datatype_of(param) != ucp_dt_make_contig(1))
        return UCS_STATUS_PTR(UCS_ERR_UNSUPPORTED);

    struct wire_header envelope = {
        .kind = WIRE_ACTIVE, .handler = id, .header_length = (uint32_t)header_length};
    struct operation *send = create_send(endpoint, envelope, param);
    send->parts[0] = (ucp_dt_iov_t){(void *)header, header_length};
    send->parts[1] = (ucp_dt_iov_t){(void *)buffer, count};
    operation_open(send, BUFFER_SEND, send->parts, 2, ucp_dt_make_iov());
    return route(endpoint, send);
}
