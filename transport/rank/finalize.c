#include "transport/rank/finalize.h"

#include "transport/rank/context.h"
#include "transport/rank/gateway.h"
#include "transport/rank/pmi.h"
#include "transport/rank/process.h"
#include "transport/rank/worker.h"

#include <string.h>

/* UCX's own arrivals wake nobody, so it is asked again after this long. */
enum { NAP_NS = 1000000 };

/* From 4.2 MPI can be started again, which needs barriers across all sites. Earlier versions have
 * one more barrier of their own to come, and it need not cross the WAN. */
static const char *barrier_request(void)
{
    return strverscmp(mpi_context.version, "4.2") < 0 ? RANK_LAST_BARRIER : "cmd=barrier_in\n";
}

void finalize_meet(void)
{
    struct rank_page *page = process_page();

    if (page->flags & RANK_FINALIZED)
        return;

    int pmi = pmi_ask(barrier_request());
    while (!pmi_answered(pmi)) {
        bool moved = false;

        for (unsigned i = 0; i < worker_count; i++)
            moved |= worker_advance(workers[i]);
        if (!moved)
            gateway_wait(pmi, NAP_NS);
    }
    page->flags |= RANK_FINALIZED;
}
