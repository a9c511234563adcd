/* The link's start and end, its endpoints, and its sending half. */
#include "transport/rank/carrier/link.h"

#include "transport/rank/carrier/link_receive.h"
#include "transport/rank/heap.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/datatype.h"
#include "transport/rank/ucx/endpoint.h"
#include "transport/rank/ucx/mpi_context.h"

#include <string.h>

/* An endpoint is the address of one of these. */
struct neighbor {
    alignas(8) int rank; /* at the site */
    int last_tag;
};

static struct {
    const struct vendor_calls *vendor;
    struct neighbor *neighbors; /* by rank in the job; nullptr before the start */
    int rank, highest_tag;
    bool has_stopped;
} site;

static void start(void)
{
    const struct rank_layout *layout = process_layout();
    const uint32_t own = process_page()->rank;
    int size = 0;

    site.neighbors = heap_zeroed(layout->size, sizeof *site.neighbors);
    for (uint32_t rank = 0; rank < layout->size; rank++)
        if (layout->route_tcp ? rank == own : layout->site_of[rank] == layout->site_of[own])
            site.neighbors[rank].rank = size++;
    site.rank = site.neighbors[own].rank;
    link_receive_start(size);
    site.highest_tag = link_wire_start(site.vendor, site.rank, size);
}

static ucs_status_t create_context(unsigned major, unsigned minor, const ucp_params_t *parameters,
                                   const ucp_config_t *config, ucp_context_h *context)
{
    (void)major, (void)minor, (void)parameters, (void)config;
    if (site.has_stopped)
        process_fail(
            "the program started MPI again after MPI_Finalize, which its site's MPI cannot "
            "do; open the session before MPI_Finalize");
    if (!site.neighbors)
        start();
    *context = (ucp_context_h)&site;
    return UCS_OK;
}

static ucs_status_t create_worker(ucp_context_h context, const ucp_worker_params_t *parameters,
                                  ucp_worker_h *worker)
{
    (void)context, (void)parameters;
    *worker = (ucp_worker_h)&site;
    return UCS_OK;
}

/* Another session may follow the last one, so only MPI_Finalize ends the program's MPI. */
static void destroy_worker(ucp_worker_h)
{
    if (mpi_context.start != START_INIT)
        return;
    link_wire_stop();
    site.has_stopped = true;
}

static ucs_status_t get_address(ucp_worker_h, ucp_address_t **address, size_t *length)
{
    uint32_t *rank = heap_zeroed(1, ADDRESS_ROOM);

    *rank = process_page()->rank;
    *address = (ucp_address_t *)rank;
    *length = sizeof *rank;
    return UCS_OK;
}

static void release_address(ucp_worker_h, ucp_address_t *address)
{
    free(address);
}

static ucs_status_t create_endpoint(ucp_worker_h, const ucp_ep_params_t *parameters,
                                    ucp_ep_h *endpoint)
{
    uint32_t rank;

    memcpy(&rank, parameters->address, sizeof rank);
    if (rank >= process_layout()->size)
        return UCS_ERR_UNREACHABLE;
    *endpoint = (ucp_ep_h)&site.neighbors[rank];
    return UCS_OK;
}

static ucs_status_t flush_endpoint(ucp_ep_h)
{
    return UCS_OK;
}

/* MPICH then serves windows with active messages, and never puts or gets. */
static ucs_status_t refuse_memory(ucp_context_h context, const ucp_mem_map_params_t *parameters,
                                  ucp_mem_h *memory)
{
    (void)context, (void)parameters, (void)memory;
    return UCS_ERR_UNSUPPORTED;
}

static void on_sent(struct transfer *transfer)
{
    link_request_queue((struct link_request *)transfer);
}

static const char *gather_body(struct link_request *send)
{
    if (link_data_is_contiguous(&send->data))
        return send->data.memory;
    send->packed = process_allocate(send->data.length);
    link_data_pack(&send->data, send->packed);
    return send->packed;
}

/* Returns the envelope's size. */
static size_t write_envelope(struct link_request *send, struct envelope envelope,
                             const void *header)
{
    const size_t size =
        sizeof envelope + envelope.header_length + (envelope.body_tag ? 0 : envelope.length);
    char *end = mempcpy(send->envelope = process_allocate(size), &envelope, sizeof envelope);

    if (envelope.header_length > 0)
        end = mempcpy(end, header, envelope.header_length);
    if (!envelope.body_tag)
        link_data_pack(&send->data, end);
    return size;
}

/* A send lasts as long as those that it makes of the program's MPI, which may need this rank's
 * turns to end them. As in UCX, one that is over at once returns nullptr and has no callback. */
static ucs_status_ptr_t transmit(ucp_ep_h endpoint, struct link_request *send,
                                 struct envelope envelope, const void *header, bool synchronous)
{
    struct neighbor *neighbor = (struct neighbor *)endpoint;

    envelope.source = site.rank;
    envelope.length = send->data.length;
    if (synchronous || sizeof envelope + envelope.header_length + envelope.length > ENVELOPE_MAX)
        envelope.body_tag = neighbor->last_tag = neighbor->last_tag % site.highest_tag + 1;

    const size_t size = write_envelope(send, envelope, header);
    const char *body = envelope.body_tag ? gather_body(send) : nullptr;
    send->transfer.done = on_sent;
    if (neighbor->rank == site.rank) {
        link_receive_own(send->envelope, body, send);
    } else {
        link_wire_send_envelope(&send->transfer, send->envelope, size, neighbor->rank);
        if (envelope.body_tag)
            link_wire_send_body(&send->transfer, &envelope, body, neighbor->rank, synchronous);
    }
    if (send->transfer.waiting > 0)
        return link_request_handle(send);
    link_request_discard(send);
    return nullptr;
}

static struct link_request *create_send(const void *memory, size_t count,
                                        const ucp_request_param_t *parameters)
{
    return link_request_create(BUFFER_SEND, memory, count, datatype_of(parameters), parameters);
}

static ucs_status_ptr_t send_tagged(ucp_ep_h endpoint, const void *memory, size_t count,
                                    ucp_tag_t tag, const ucp_request_param_t *parameters)
{
    return transmit(endpoint, create_send(memory, count, parameters),
                    (struct envelope){.kind = ENVELOPE_TAGGED, .tag = tag}, nullptr, false);
}

static ucs_status_ptr_t send_synchronous(ucp_ep_h endpoint, const void *memory, size_t count,
                                         ucp_tag_t tag, const ucp_request_param_t *parameters)
{
    return transmit(endpoint, create_send(memory, count, parameters),
                    (struct envelope){.kind = ENVELOPE_TAGGED, .tag = tag}, nullptr, true);
}

static ucs_status_ptr_t send_whole(ucp_ep_h endpoint, uint16_t id, const void *memory, size_t count,
                                   ucp_datatype_t datatype, ucp_send_callback_t callback, unsigned)
{
    struct link_request *send = link_request_create(BUFFER_SEND, memory, count, datatype, nullptr);

    send->on_sent_plainly = callback;
    return transmit(endpoint, send, (struct envelope){.kind = ENVELOPE_ACTIVE, .tag = id}, nullptr,
                    false);
}

static ucs_status_ptr_t send_split(ucp_ep_h endpoint, unsigned id, const void *header,
                                   size_t header_length, const void *memory, size_t count,
                                   const ucp_request_param_t *parameters)
{
    const struct envelope envelope = {
        .kind = ENVELOPE_ACTIVE, .tag = id, .header_length = (uint32_t)header_length};

    if (sizeof envelope + header_length > ENVELOPE_MAX)
        return UCS_STATUS_PTR(UCS_ERR_INVALID_PARAM);
    return transmit(endpoint, create_send(memory, count, parameters), envelope, header, false);
}

void link_install(const struct vendor_calls *calls)
{
    site.vendor = calls;
    real = (struct real_functions){
        .ucp_am_send_nb = send_whole,
        .ucp_am_send_nbx = send_split,
        .ucp_dt_create_generic = link_data_create_type,
        .ucp_dt_destroy = link_data_destroy_type,
        .ucp_ep_create = create_endpoint,
        .ucp_ep_flush = flush_endpoint,
        .ucp_init_version = create_context,
        .ucp_mem_map = refuse_memory,
        .ucp_request_check_status = link_request_status,
        .ucp_request_free = link_request_free,
        .ucp_request_release = link_request_release,
        .ucp_tag_send_nbx = send_tagged,
        .ucp_tag_send_sync_nbx = send_synchronous,
        .ucp_worker_create = create_worker,
        .ucp_worker_destroy = destroy_worker,
        .ucp_worker_get_address = get_address,
        .ucp_worker_release_address = release_address,
    };
    link_receive_install(&real);
}
