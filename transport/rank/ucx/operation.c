#include "transport/rank/ucx/operation.h"

#include "transport/rank/core/vendor.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"

#include <stdlib.h>
#include <utlist.h>

static_assert(offsetof(struct operation, seal) + sizeof(uintptr_t) == sizeof(struct operation),
              "the seal ends the operation");

static uintptr_t seal_of(const struct operation *operation)
{
    return (uintptr_t)operation ^ (uintptr_t)0x9e3779b97f4a7c15;
}

/* Returns nullptr for one of UCX's requests. */
static struct operation *from_handle(void *handle)
{
    struct operation *operation = (struct operation *)handle - 1;

    return operation->seal == seal_of(operation) ? operation : nullptr;
}

struct operation *operation_create(struct worker *worker, bool holder)
{
    struct operation *operation = holder ? worker->spare : nullptr;

    if (operation)
        worker->spare = nullptr;
    else
        operation = process_allocate(sizeof *operation + mpi_context.request_size);
    request_init(&operation->request, &worker->mailbox);
    operation->status = UCS_OK;
    operation->complete = operation->released = operation->withdrawing = false;
    operation->notify = nullptr;
    operation->twin = nullptr;
    operation->seal = seal_of(operation);
    mpi_context.request_init(operation_handle(operation));
    return operation;
}

void operation_open(struct operation *operation, enum buffer_direction direction,
                    const void *memory, size_t count, ucp_datatype_t datatype)
{
    datatype_open(&operation->datatype, &operation->request.buffer, direction, memory, count,
                  datatype);
}

static void destroy(struct operation *operation)
{
    struct worker *worker = worker_of(operation->request.mailbox);

    /* Clear the seal, since UCX could reuse this memory for a request of its own. */
    *(volatile uintptr_t *)&operation->seal = 0;
    if (worker->spare)
        free(operation);
    else
        worker->spare = operation;
}

void operation_discard(struct operation *operation)
{
    datatype_close(&operation->request.buffer);
    destroy(operation);
}

void operation_finish(struct operation *operation)
{
    datatype_close(&operation->request.buffer);
    if (operation->request.truncated)
        operation->status = UCS_ERR_MESSAGE_TRUNCATED;
    if (operation->notify)
        operation->notify(operation);
    operation->complete = true;
    if (operation->released)
        destroy(operation);
}

bool operation_finish_all(struct worker *worker)
{
    struct request *batch = request_take_finished(&worker->mailbox), *request, *next;

    DL_FOREACH_SAFE (batch, request, next)
        operation_finish(operation_of(request));
    return batch != nullptr;
}

static void release(struct operation *operation)
{
    if (operation->complete)
        destroy(operation);
    else
        operation->released = true;
}

PROCESS_EXPORT void ucp_request_release(void *request)
{
    struct operation *ours = from_handle(request);

    if (ours)
        release(ours);
    else
        real.ucp_request_release(request);
}

PROCESS_EXPORT void ucp_request_free(void *request)
{
    struct operation *ours = from_handle(request);

    if (ours) {
        ours->notify = nullptr;
        release(ours);
    } else {
        real.ucp_request_free(request);
    }
}

PROCESS_EXPORT ucs_status_t ucp_request_check_status(void *request)
{
    struct operation *ours = from_handle(request);

    if (!ours)
        return real.ucp_request_check_status(request);
    return ours->complete ? ours->status : UCS_INPROGRESS;
}

/* As in UCX, only a receive that has not met its message can be cancelled. MPICH 5 passes
 * nullptr to cancel a persistent send within its node. */
PROCESS_EXPORT void ucp_request_cancel(ucp_worker_h worker, void *request)
{
    if (!request)
        return;
    struct operation *ours = from_handle(request);

    if (!ours)
        real.ucp_request_cancel(worker, request);
    else if (ours->twin)
        real.ucp_request_cancel(worker, ours->twin);
}
