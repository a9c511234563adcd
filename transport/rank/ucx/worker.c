#include "transport/rank/ucx/worker.h"

#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/core/inbound.h"
#include "transport/rank/core/match.h"
#include "transport/rank/core/outbound.h"
#include "transport/rank/core/vendor.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"
#include "transport/rank/ucx/operation.h"
#include "transport/rank/ucx/pace.h"

#include <stdlib.h>

struct worker *workers[WORKER_MAX];
atomic_uint worker_count;

PROCESS_EXPORT ucs_status_t ucp_worker_create(ucp_context_h context,
                                              const ucp_worker_params_t *params,
                                              ucp_worker_h *worker_p)
{
    struct wakeup wakeup = {.fd = -1};

    if (context == mpi_context.handle && gateway_is_open())
        wakeup_begin(&wakeup);
    ucs_status_t status = real.ucp_worker_create(context, params, worker_p);
    wakeup_end();
    if (status != UCS_OK || context != mpi_context.handle) {
        wakeup_clear(&wakeup);
        return status;
    }
    if (worker_count == WORKER_MAX)
        process_fail("MPI asks for more than %d UCX workers; lower MPIR_CVAR_CH4_NUM_VCIS",
                     WORKER_MAX);

    struct worker *worker = process_allocate(sizeof *worker);
    *worker = (struct worker){.real = *worker_p, .index = (uint16_t)worker_count, .wakeup = wakeup};
    workers[worker->index] = worker;
    worker_count++;
    return UCS_OK;
}

/* MPI destroys all its workers together. With sessions it may start again afterwards. */
PROCESS_EXPORT void ucp_worker_destroy(ucp_worker_h worker)
{
    if (worker_find(worker)) {
        context_end();
        while (worker_count > 0) {
            struct worker *ours = workers[--worker_count];

            wakeup_clear(&ours->wakeup);
            free(ours->spare);
            free(ours);
        }
    }
    real.ucp_worker_destroy(worker);
}

struct mailbox *vendor_mailbox(unsigned index)
{
    return index < worker_count ? &workers[index]->mailbox : nullptr;
}

static void note_handler(ucp_worker_h handle, unsigned id, struct worker_handler handler)
{
    struct worker *worker = worker_find(handle);

    if (worker && id < WORKER_HANDLER_MAX)
        worker->handlers[id] = handler;
}

PROCESS_EXPORT ucs_status_t ucp_worker_set_am_handler(ucp_worker_h worker, uint16_t id,
                                                      ucp_am_callback_t cb, void *arg,
                                                      uint32_t flags)
{
    note_handler(worker, id, (struct worker_handler){.whole = cb, .argument = arg});
    return real.ucp_worker_set_am_handler(worker, id, cb, arg, flags);
}

PROCESS_EXPORT ucs_status_t ucp_worker_set_am_recv_handler(ucp_worker_h worker,
                                                           const ucp_am_handler_param_t *param)
{
    void *argument = param->field_mask & UCP_AM_HANDLER_PARAM_FIELD_ARG ? param->arg : nullptr;

    note_handler(worker, param->id,
                 (struct worker_handler){.split = param->cb, .argument = argument});
    return real.ucp_worker_set_am_recv_handler(worker, param);
}

static bool advance_routed(struct worker *worker)
{
    if (!gateway_is_open())
        return false;
    gateway_lock();
    bool moved = worker->mailbox.has_unseen;
    match_unseen(&worker->mailbox);
    moved |= inbound_read(&worker->mailbox);
    moved |= outbound_write();
    gateway_unlock();
    return moved;
}

bool worker_advance(struct worker *worker)
{
    bool moved = real.ucp_worker_progress(worker->real) > 0;

    moved |= advance_routed(worker);
    return operation_finish_all(worker) || moved;
}

PROCESS_EXPORT unsigned ucp_worker_progress(ucp_worker_h worker)
{
    struct worker *ours = mpi_context.paced ? worker_find(worker) : nullptr;

    if (!ours)
        return real.ucp_worker_progress(worker);

    bool look = pace_enter();
    unsigned events = real.ucp_worker_progress(worker);
    if (events > 0)
        pace_note(PACE_VENDOR);
    if ((look || ours->mailbox.has_unseen) && advance_routed(ours)) {
        pace_note(PACE_ROUTED);
        events++;
    }
    if (operation_finish_all(ours)) {
        pace_note(PACE_CALL);
        events++;
    }
    pace_leave(look && events == 0);
    return events;
}
