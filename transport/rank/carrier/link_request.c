#include "transport/rank/carrier/link_request.h"

#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"

#include <stdlib.h>
#include <utlist.h>

static struct link_request *queued;

struct link_request *link_request_create(enum buffer_direction direction, const void *memory,
                                         size_t count, ucp_datatype_t datatype,
                                         const ucp_request_param_t *parameters)
{
    struct link_request *request = process_allocate(sizeof *request + mpi_context.request_size);

    *request = (struct link_request){.status = UCS_OK};
    link_data_open(&request->data, direction, memory, count, datatype);
    if (parameters && parameters->op_attr_mask & UCP_OP_ATTR_FIELD_CALLBACK) {
        if (direction == BUFFER_SEND)
            request->on_sent = parameters->cb.send;
        else
            request->on_received = parameters->cb.recv;
        request->user_data = parameters->user_data;
    }
    mpi_context.request_init(link_request_handle(request));
    return request;
}

static void close_data(struct link_request *request)
{
    link_data_close(&request->data);
    free(request->envelope);
    free(request->packed);
}

void link_request_finish(struct link_request *request)
{
    void *handle = link_request_handle(request);

    close_data(request);
    if (request->on_received)
        request->on_received(handle, request->status, &request->found, request->user_data);
    else if (request->on_sent)
        request->on_sent(handle, request->status, request->user_data);
    else if (request->on_sent_plainly)
        request->on_sent_plainly(handle, request->status);
    request->complete = true;
    if (request->released)
        free(request);
}

void link_request_queue(struct link_request *request)
{
    DL_APPEND(queued, request);
}

unsigned link_request_finish_queued(void)
{
    struct link_request *batch = queued, *request, *next;
    unsigned count = 0;

    queued = nullptr;
    DL_FOREACH_SAFE (batch, request, next) {
        link_request_finish(request);
        count++;
    }
    return count;
}

void link_request_discard(struct link_request *request)
{
    close_data(request);
    free(request);
}

void link_request_release(void *handle)
{
    struct link_request *request = link_request_of(handle);

    if (request->complete)
        free(request);
    else
        request->released = true;
}

void link_request_free(void *handle)
{
    struct link_request *request = link_request_of(handle);

    request->on_sent_plainly = nullptr;
    request->on_sent = nullptr;
    request->on_received = nullptr;
    link_request_release(handle);
}

ucs_status_t link_request_status(void *handle)
{
    const struct link_request *request = link_request_of(handle);

    return request->complete ? request->status : UCS_INPROGRESS;
}
