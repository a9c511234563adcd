#include "transport/rank/finalize.h"

#include "transport/rank/context.h"
#include "transport/rank/gateway.h"
#include "transport/rank/process.h"
#include "transport/rank/worker.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* UCX's own arrivals wake nobody, so it is asked again after this long. */
enum { NAP_NS = 1000000 };

static _Noreturn void fail_lost(void)
{
    process_fail("the rank lost its connection to gridrun in MPI_Finalize; see that the program "
                 "does not close descriptors that it inherits");
}

/* From 4.2 MPI can be started again, which needs barriers across all sites. Earlier versions have
 * one more barrier of their own to come, and it need not cross the WAN. */
static const char *barrier_request(void)
{
    return strverscmp(mpi_context.version, "4.2") < 0 ? RANK_LAST_BARRIER : "cmd=barrier_in\n";
}

/* The server sends nothing but the one line. */
static bool read_reply(int pmi)
{
    char reply[64];
    ssize_t length = recv(pmi, reply, sizeof reply, MSG_DONTWAIT);

    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        fail_lost();
    return length > 0 && reply[length - 1] == '\n';
}

void finalize_meet(void)
{
    struct rank_page *page = process_page();

    if (page->flags & RANK_FINALIZED)
        return;

    int pmi = process_descriptor("PMI_FD");
    const char *request = barrier_request();
    if (send(pmi, request, strlen(request), MSG_NOSIGNAL) != (ssize_t)strlen(request))
        fail_lost();
    while (!read_reply(pmi)) {
        bool moved = false;

        for (unsigned i = 0; i < worker_count; i++)
            moved |= worker_advance(workers[i]);
        if (!moved)
            gateway_wait(pmi, NAP_NS);
    }
    page->flags |= RANK_FINALIZED;
}
