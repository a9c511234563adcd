#include "transport/rank/ucx/endpoint.h"

#include "transport/rank/front/finalize.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"

#include <stdlib.h>
#include <string.h>

/* The digit counts changes to this prefix and to the frames in core/wire_header.h. */
#define PREFIX_MAGIC "gridrun1"

struct prefix {
    [[gnu::nonstring]] char magic[sizeof PREFIX_MAGIC - 1];
    uint32_t worker;
    uint32_t rank;
};

PROCESS_EXPORT ucs_status_t ucp_worker_get_address(ucp_worker_h worker, ucp_address_t **address_p,
                                                   size_t *address_length_p)
{
    ucs_status_t status = real.ucp_worker_get_address(worker, address_p, address_length_p);
    const struct worker *ours = worker_find_routing(worker);

    if (status != UCS_OK || !ours)
        return status;

    struct prefix prefix = {
        .magic = PREFIX_MAGIC, .worker = ours->index, .rank = process_page()->rank};
    size_t length = sizeof prefix + *address_length_p;
    char *address = memset(process_allocate(length + ADDRESS_ROOM), 0, length + ADDRESS_ROOM);

    memcpy(address, &prefix, sizeof prefix);
    memcpy(address + sizeof prefix, *address_p, *address_length_p);
    real.ucp_worker_release_address(worker, *address_p);
    *address_p = (ucp_address_t *)address;
    *address_length_p = length;
    return UCS_OK;
}

PROCESS_EXPORT void ucp_worker_release_address(ucp_worker_h worker, ucp_address_t *address)
{
    if (worker_find_routing(worker))
        free(address);
    else
        real.ucp_worker_release_address(worker, address);
}

static struct prefix read_prefix(const ucp_address_t *address)
{
    struct prefix prefix;

    memcpy(&prefix, address, sizeof prefix);
    if (memcmp(prefix.magic, PREFIX_MAGIC, sizeof prefix.magic) != 0)
        process_fail("another rank's address was not made by this version of gridrun's library; "
                     "install one version of gridrun at all sites");
    if (prefix.rank >= process_layout()->size)
        process_fail("MPI tried to reach a process outside the job; start all ranks in one job");
    return prefix;
}

PROCESS_EXPORT ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *params,
                                          ucp_ep_h *ep_p)
{
    struct worker *ours = worker_find_routing(worker);

    if (!ours)
        return real.ucp_ep_create(worker, params, ep_p);

    struct prefix prefix = read_prefix(params->address);
    struct rank_page *page = process_page();
    struct endpoint endpoint = {
        .peer = gateway_peer(prefix.rank),
        .worker = ours,
        .remote_worker = (uint16_t)prefix.worker,
        .traffic = prefix.rank == page->rank ? nullptr : &page->sent[prefix.rank],
    };
    if (!endpoint.peer) {
        ucp_ep_params_t unprefixed = {
            .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
            .address = (const ucp_address_t *)((const char *)params->address + sizeof prefix),
        };
        ucs_status_t status = real.ucp_ep_create(worker, &unprefixed, &endpoint.real);

        if (status != UCS_OK)
            return status;
    }
    char *copy = memcpy(process_allocate(sizeof endpoint), &endpoint, sizeof endpoint);
    *ep_p = (ucp_ep_h)(copy + ENDPOINT_MARK);
    return UCS_OK;
}

/* MPICH disconnects only in MPI_Finalize, where finalize_meet() is used instead: see
 * front/finalize.h. */
PROCESS_EXPORT ucs_status_ptr_t ucp_disconnect_nb(ucp_ep_h ep)
{
    static const void *_Atomic mpichs_call;
    const void *call = __builtin_return_address(0);

    if (call != mpichs_call && !context_owns(call))
        return real.ucp_disconnect_nb(ep);
    mpichs_call = call;
    finalize_meet();
    free(endpoint_find(ep));
    return nullptr;
}

void endpoint_count(const struct endpoint *endpoint, size_t bytes)
{
    struct rank_traffic *traffic = endpoint->traffic;

    if (!traffic)
        return;
    /* With one worker there is one thread here, and an atomic addition would show in the latency.
     */
    if (worker_count == 1) {
        traffic->messages++;
        traffic->bytes += bytes;
    } else {
        __atomic_fetch_add(&traffic->messages, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&traffic->bytes, bytes, __ATOMIC_RELAXED);
    }
}
