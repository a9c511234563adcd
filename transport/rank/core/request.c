#include "transport/rank/core/request.h"

#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"

#include <stdlib.h>
#include <utlist.h>

_Static_assert(offsetof(struct request, seal) + sizeof(uintptr_t) == sizeof(struct request),
               "the seal ends the request");

static uintptr_t seal_of(const struct request *request)
{
    return (uintptr_t)request ^ (uintptr_t)0x9e3779b97f4a7c15;
}

/* Returns NULL for one of UCX's requests. */
static struct request *from_handle(void *handle)
{
    struct request *request = (struct request *)handle - 1;

    return request->seal == seal_of(request) ? request : NULL;
}

struct request *request_create(struct worker *worker, bool holder)
{
    struct request *request = holder ? worker->spare : NULL;

    if (request)
        worker->spare = NULL;
    else
        request = process_allocate(sizeof *request + mpi_context.request_size);
    request->worker = worker;
    request->status = UCS_OK;
    request->holds = 1;
    request->starting = true;
    request->complete = request->released = false;
    request->notify = NULL;
    request->twin = NULL;
    request->seal = seal_of(request);
    mpi_context.request_init(request_handle(request));
    return request;
}

static void destroy(struct request *request)
{
    /* UCX could make a request of this memory one day. */
    *(volatile uintptr_t *)&request->seal = 0;
    if (request->worker->spare)
        free(request);
    else
        request->worker->spare = request;
}

void request_discard(struct request *request)
{
    buffer_close(&request->buffer);
    destroy(request);
}

void request_queue(struct request *request)
{
    DL_APPEND(request->worker->finished, request);
    request->worker->has_finished = true;
}

void request_drop_hold(struct request *request)
{
    if (--request->holds == 0 && !request->starting)
        request_queue(request);
}

void request_finish(struct request *request)
{
    buffer_close(&request->buffer);
    if (request->notify)
        request->notify(request);
    request->complete = true;
    if (request->released)
        destroy(request);
}

bool request_finish_all(struct worker *worker)
{
    struct request *batch, *request, *next;

    if (!worker->has_finished)
        return false;
    gateway_lock();
    batch = worker->finished;
    worker->finished = NULL;
    worker->has_finished = false;
    gateway_unlock();
    DL_FOREACH_SAFE (batch, request, next)
        request_finish(request);
    return true;
}

static void release(struct request *request)
{
    if (request->complete)
        destroy(request);
    else
        request->released = true;
}

PROCESS_EXPORT void ucp_request_release(void *request)
{
    struct request *ours = from_handle(request);

    if (ours)
        release(ours);
    else
        real.ucp_request_release(request);
}

PROCESS_EXPORT void ucp_request_free(void *request)
{
    struct request *ours = from_handle(request);

    if (ours) {
        ours->notify = NULL;
        release(ours);
    } else {
        real.ucp_request_free(request);
    }
}

PROCESS_EXPORT ucs_status_t ucp_request_check_status(void *request)
{
    struct request *ours = from_handle(request);

    if (!ours)
        return real.ucp_request_check_status(request);
    return ours->complete ? ours->status : UCS_INPROGRESS;
}

/* As in UCX, only a receive that has not met its message can be cancelled. */
PROCESS_EXPORT void ucp_request_cancel(ucp_worker_h worker, void *request)
{
    struct request *ours = from_handle(request);

    if (!ours)
        real.ucp_request_cancel(worker, request);
    else if (ours->twin)
        real.ucp_request_cancel(worker, ours->twin);
}
