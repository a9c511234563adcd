#include "transport/rank/core/rank_request.h"

#include "transport/rank/core/gateway_socket.h"

#include <utlist.h>

void request_queue(struct request *request)
{
    DL_APPEND(request->mailbox->finished, request);
    request->mailbox->has_finished = true;
}

void request_drop_hold(struct request *request)
{
    if (--request->holds == 0 && !request->starting)
        request_queue(request);
}

struct request *request_take_finished(struct mailbox *mailbox)
{
    if (!mailbox->has_finished)
        return nullptr;
    gateway_lock();
    struct request *batch = mailbox->finished;
    mailbox->finished = nullptr;
    mailbox->has_finished = false;
    gateway_unlock();
    return batch;
}
