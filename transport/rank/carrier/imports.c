#include "transport/rank/carrier/imports.h"

#include "transport/rank/carrier/link.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

PROCESS_EXPORT void core_attach(void *carrier, const struct vendor_calls *calls)
{
    process_use_carrier(carrier);
    link_install(calls);
}

/* ROMIO's hints are about the site's file system, and the program's MPI opens no files. */
PROCESS_EXPORT char *core_getenv(const char *name)
{
    return getenv(strncmp(name, "ROMIO_", strlen("ROMIO_")) == 0 ? name : MPI_VARIABLE(name));
}

PROCESS_EXPORT int core_yield(void)
{
    enum { TURNS_FOR_A_YIELD = 1000 };
    static unsigned turns;

    if (mpi_context.one_thread && !(process_page()->flags & RANK_CROWDED)
        && ++turns % TURNS_FOR_A_YIELD != 0)
        return 0;
    return sched_yield();
}

PROCESS_EXPORT int core_stat(const char *path, struct stat *status)
{
    return stat(path, status);
}

PROCESS_EXPORT int core_lstat(const char *path, struct stat *status)
{
    return lstat(path, status);
}

PROCESS_EXPORT int core_fstat(int fd, struct stat *status)
{
    return fstat(fd, status);
}

PROCESS_EXPORT intptr_t core_nothing_to_do(void)
{
    return 0;
}

PROCESS_EXPORT intptr_t core_unsupported(void)
{
    return UCS_ERR_UNSUPPORTED;
}

PROCESS_EXPORT int core_no_topology(void)
{
    return -1;
}

PROCESS_EXPORT int ucp_request_is_completed(void *request)
{
    return ucp_request_check_status(request) != UCS_INPROGRESS;
}

PROCESS_EXPORT ucs_status_t ucp_worker_query(ucp_worker_h, ucp_worker_attr_t *attr)
{
    if (attr->field_mask & UCP_WORKER_ATTR_FIELD_THREAD_MODE)
        attr->thread_mode = UCS_THREAD_MODE_SERIALIZED;
    if (attr->field_mask & UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER)
        attr->max_am_header = LINK_HEADER_MAX;
    return UCS_OK;
}

PROCESS_EXPORT const char *ucs_status_string(ucs_status_t status)
{
    return status == UCS_ERR_MESSAGE_TRUNCATED ? "Message truncated" : "Unsupported operation";
}
