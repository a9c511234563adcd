/* One-sided calls. A rank beyond the gateway has no usable key, so MPICH reaches its windows with
 * active messages, and puts and gets come here only for ranks within the site. */
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/endpoint.h"
#include "transport/rank/ucx/mpi_context.h"
#include "transport/rank/ucx/pace.h"

/* The memory that this thread has just registered for a window, if MPI gave an address. */
static thread_local struct {
    ucp_mem_h handle;
    void *address;
    size_t length;
} mapped;

PROCESS_EXPORT ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                                        ucp_mem_h *memh_p)
{
    ucs_status_t status = real.ucp_mem_map(context, params, memh_p);

    mapped.handle = nullptr;
    if (status == UCS_OK && context == mpi_context.handle
        && params->field_mask & UCP_MEM_MAP_PARAM_FIELD_ADDRESS && params->address) {
        mapped.handle = *memh_p;
        mapped.address = params->address;
        mapped.length = params->length;
    }
    return status;
}

/* MPICH 4.0 uses the answer as the base of its window. UCX 1.13 answers with the region in its
 * cache, which can begin earlier, and every operation on the window would then miss its place. */
PROCESS_EXPORT ucs_status_t ucp_mem_query(ucp_mem_h memh, ucp_mem_attr_t *attr)
{
    ucs_status_t status = real.ucp_mem_query(memh, attr);

    if (status == UCS_OK && memh == mapped.handle) {
        attr->address = mapped.address;
        attr->length = mapped.length;
    }
    mapped.handle = nullptr;
    return status;
}

/* A rank that can use no key at all skips a collective step of making the window, and hangs the
 * others. That cannot happen, since a rank's endpoint to itself is never routed. */
PROCESS_EXPORT ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void *rkey_buffer,
                                               ucp_rkey_h *rkey_p)
{
    const struct endpoint *endpoint = endpoint_find(ep);

    if (endpoint && endpoint->peer)
        return UCS_ERR_UNREACHABLE;
    return real.ucp_ep_rkey_unpack(endpoint ? endpoint->real : ep, rkey_buffer, rkey_p);
}

/* MPICH has its own acknowledgements for what it sent as active messages. */
PROCESS_EXPORT ucs_status_t ucp_ep_flush(ucp_ep_h ep)
{
    const struct endpoint *endpoint = endpoint_find(ep);

    if (endpoint && endpoint->peer)
        return UCS_OK;
    return real.ucp_ep_flush(endpoint ? endpoint->real : ep);
}

/* Count an operation, and return UCX's endpoint for it. */
static ucp_ep_h begin(ucp_ep_h handle, size_t bytes)
{
    const struct endpoint *endpoint = endpoint_find(handle);

    pace_note(PACE_VENDOR);
    if (!endpoint)
        return handle;
    endpoint_count(endpoint, bytes);
    return endpoint->real;
}

PROCESS_EXPORT ucs_status_t ucp_put(ucp_ep_h ep, const void *buffer, size_t length,
                                    uint64_t remote_addr, ucp_rkey_h rkey)
{
    return real.ucp_put(begin(ep, length), buffer, length, remote_addr, rkey);
}

PROCESS_EXPORT ucs_status_t ucp_put_nbi(ucp_ep_h ep, const void *buffer, size_t length,
                                        uint64_t remote_addr, ucp_rkey_h rkey)
{
    return real.ucp_put_nbi(begin(ep, length), buffer, length, remote_addr, rkey);
}

PROCESS_EXPORT ucs_status_ptr_t ucp_put_nb(ucp_ep_h ep, const void *buffer, size_t length,
                                           uint64_t remote_addr, ucp_rkey_h rkey,
                                           ucp_send_callback_t cb)
{
    return real.ucp_put_nb(begin(ep, length), buffer, length, remote_addr, rkey, cb);
}

/* A get counts as the request that it sends; the data flows the other way. */
PROCESS_EXPORT ucs_status_t ucp_get_nbi(ucp_ep_h ep, void *buffer, size_t length,
                                        uint64_t remote_addr, ucp_rkey_h rkey)
{
    return real.ucp_get_nbi(begin(ep, 0), buffer, length, remote_addr, rkey);
}

PROCESS_EXPORT ucs_status_ptr_t ucp_get_nb(ucp_ep_h ep, void *buffer, size_t length,
                                           uint64_t remote_addr, ucp_rkey_h rkey,
                                           ucp_send_callback_t cb)
{
    return real.ucp_get_nb(begin(ep, 0), buffer, length, remote_addr, rkey, cb);
}
