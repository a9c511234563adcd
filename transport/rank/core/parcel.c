#include "transport/rank/core/parcel.h"

#include "transport/rank/core/inbound.h"
#include "transport/rank/core/outbound.h"
#include "transport/rank/rank_process.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <utlist.h>

enum { NAP_MS = 10, NAP_BESIDE_OTHER_MS = 1, NS_IN_MS = 1000000 };

static struct box {
    struct parcel *parcels; /* under the gateway lock */
    int bell;               /* an eventfd, which rings when the box stops being empty */
    bool open;
} boxes[PARCEL_BOXES];

struct parcel *parcel_create(enum parcel_box box, uint32_t peer, size_t length)
{
    struct parcel *parcel = process_allocate(sizeof *parcel + length);

    *parcel = (struct parcel){.peer = peer, .box = box, .length = length};
    return parcel;
}

void parcel_open_box(enum parcel_box box)
{
    gateway_lock();
    if (!boxes[box].open && (boxes[box].bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        process_fail(
            "the rank cannot open a file across sites (%m); raise its limit on open files");
    boxes[box].open = true;
    gateway_unlock();
}

bool parcel_deliver(struct parcel *parcel)
{
    if (parcel->box >= PARCEL_BOXES || !boxes[parcel->box].open)
        return false;

    struct box *box = &boxes[parcel->box];
    if (!box->parcels)
        eventfd_write(box->bell, 1);
    DL_APPEND(box->parcels, parcel);
    return true;
}

static void write_parcels(void)
{
    while (outbound_has_parcels() && outbound_write())
        continue;
}

void parcel_send(struct parcel *parcel)
{
    gateway_lock();
    if (parcel->peer != process_page()->rank || !parcel_deliver(parcel))
        outbound_parcel(parcel);
    write_parcels();
    gateway_unlock();
}

struct parcel *parcel_take(enum parcel_box box)
{
    /* This thread holds no mailbox, so MPI's messages are left for those that do. */
    static struct mailbox none;

    gateway_lock();
    if (!boxes[box].parcels) {
        /* A thread that sleeps on the socket would sleep on if its message were read for it. */
        if (!gateway_has_sleeper())
            inbound_read(&none);
        outbound_write();
        write_parcels();
    }
    struct parcel *parcel = boxes[box].parcels;
    if (parcel)
        DL_DELETE(boxes[box].parcels, parcel);
    if (parcel && !boxes[box].parcels)
        eventfd_read(boxes[box].bell, &(eventfd_t){});
    gateway_unlock();
    return parcel;
}

void parcel_wait(enum parcel_box box, bool eager)
{
    struct pollfd bell = {.fd = boxes[box].bell, .events = POLLIN};

    if (eager && !gateway_has_sleeper())
        gateway_wait(bell.fd, NAP_MS * NS_IN_MS);
    else
        poll(&bell, 1, eager ? NAP_BESIDE_OTHER_MS : NAP_MS);
}

bool parcel_some_unsent(void)
{
    gateway_lock();
    bool unsent = outbound_has_parcels();
    gateway_unlock();
    return unsent;
}
