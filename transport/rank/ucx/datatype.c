#include "transport/rank/ucx/datatype.h"

#include "transport/rank/core/vendor.h"
#include "transport/rank/gpu_memory.h"
#include "transport/rank/rank_process.h"

#include <pthread.h>
#include <string.h>

#define uthash_malloc(size) process_allocate(size)
#include <uthash.h>

static_assert(sizeof(ucp_dt_iov_t) == sizeof(struct iovec)
                  && offsetof(ucp_dt_iov_t, length) == offsetof(struct iovec, iov_len),
              "the core reads UCX's parts as its own");

/* UCX has no call that gives a generic datatype's operations back, so they are noted here. */
struct generic_type {
    ucp_datatype_t handle;
    ucp_generic_dt_ops_t operations;
    void *context;
    UT_hash_handle hh;
};

static struct generic_type *generic_types;
static pthread_mutex_t generic_types_lock = PTHREAD_MUTEX_INITIALIZER;

static thread_local size_t last_packed_length;

/* MPICH lets a send's datatype be opened only once, so its length is noted as UCX opens it. */
static void *start_pack_and_measure(void *context, const void *memory, size_t count)
{
    const struct generic_type *type = context;
    void *state = type->operations.start_pack(type->context, memory, count);

    last_packed_length = type->operations.packed_size(state);
    return state;
}

static void *start_unpack(void *context, void *memory, size_t count)
{
    const struct generic_type *type = context;

    return type->operations.start_unpack(type->context, memory, count);
}

PROCESS_EXPORT ucs_status_t ucp_dt_create_generic(const ucp_generic_dt_ops_t *ops, void *context,
                                                  ucp_datatype_t *datatype_p)
{
    struct generic_type *type = process_allocate(sizeof *type);
    ucp_generic_dt_ops_t measuring = *ops;

    real_load();
    measuring.start_pack = start_pack_and_measure;
    measuring.start_unpack = start_unpack;
    ucs_status_t status = real.ucp_dt_create_generic(&measuring, type, datatype_p);
    if (status != UCS_OK) {
        free(type);
        return status;
    }
    *type = (struct generic_type){.handle = *datatype_p, .operations = *ops, .context = context};
    pthread_mutex_lock(&generic_types_lock);
    HASH_ADD(hh, generic_types, handle, sizeof type->handle, type);
    pthread_mutex_unlock(&generic_types_lock);
    return UCS_OK;
}

static struct generic_type *find_generic_type(ucp_datatype_t handle, bool forget)
{
    struct generic_type *type;

    pthread_mutex_lock(&generic_types_lock);
    HASH_FIND(hh, generic_types, &handle, sizeof handle, type);
    if (type && forget)
        HASH_DELETE(hh, generic_types, type);
    pthread_mutex_unlock(&generic_types_lock);
    return type;
}

PROCESS_EXPORT void ucp_dt_destroy(ucp_datatype_t datatype)
{
    real_load();
    free(find_generic_type(datatype, true));
    real.ucp_dt_destroy(datatype);
}

ucp_datatype_t datatype_of(const ucp_request_param_t *parameters)
{
    return parameters->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE ? parameters->datatype
                                                                 : ucp_dt_make_contig(1);
}

static size_t plain_length(const void *memory, size_t count, ucp_datatype_t datatype)
{
    const ucp_dt_iov_t *parts = memory;
    size_t length = 0;

    if ((datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG)
        return count * (datatype >> UCP_DATATYPE_SHIFT);
    for (size_t i = 0; i < count; i++)
        length += parts[i].length;
    return length;
}

size_t datatype_length_sent(const void *memory, size_t count, ucp_datatype_t datatype)
{
    return (datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_GENERIC
               ? last_packed_length
               : plain_length(memory, count, datatype);
}

static void open_generic(struct buffer *buffer, enum buffer_direction direction, void *memory,
                         size_t count, ucp_datatype_t datatype)
{
    const struct generic_type *type = find_generic_type(datatype, false);
    struct datatype *record = buffer->vendor;

    if (!type)
        process_fail("MPI used a UCX datatype that gridrun does not know; use MPICH 4 or 5");
    record->operations = &type->operations;
    record->state = direction == BUFFER_SEND
                        ? type->operations.start_pack(type->context, memory, count)
                        : type->operations.start_unpack(type->context, memory, count);
    /* MPICH's context is its record of the type, which begins with the handle. */
    record->sample_type = type->context;
    buffer->kind = BUFFER_PACKED;
    buffer->length = type->operations.packed_size(record->state);
    buffer->carried = 0;
}

void datatype_open(struct datatype *record, struct buffer *buffer, enum buffer_direction direction,
                   const void *memory, size_t count, ucp_datatype_t datatype)
{
    static const MPI_Datatype bytes = MPI_BYTE;
    const ucp_dt_iov_t *parts = memory;

    record->sample = memory;
    record->sample_type = &bytes;
    buffer->vendor = record;
    buffer->offset = 0;
    if ((datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_GENERIC) {
        open_generic(buffer, direction, (void *)memory, count, datatype);
        return;
    }
    buffer->length = plain_length(memory, count, datatype);
    if ((datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG) {
        buffer->kind = BUFFER_CONTIGUOUS;
        buffer->bytes = (char *)memory;
    } else {
        buffer->kind = BUFFER_PARTS;
        buffer->part = memory;
        buffer->part_offset = 0;
        record->sample = count && parts[count - 1].length ? parts[count - 1].buffer : nullptr;
    }
}

void datatype_close(struct buffer *buffer)
{
    const struct datatype *record = buffer->vendor;

    if (buffer->kind == BUFFER_PACKED)
        record->operations->finish(record->state);
}

void vendor_require_host(const struct buffer *buffer)
{
    const struct datatype *record = buffer->vendor;

    if (buffer->length > 0 && device_holds(record->sample, *record->sample_type))
        device_refuse();
}

size_t vendor_pack(struct buffer *buffer, char *destination, size_t length)
{
    const struct datatype *record = buffer->vendor;

    return record->operations->pack(record->state, buffer->offset, destination, length);
}

bool vendor_unpack(struct buffer *buffer, const char *source, size_t length)
{
    const struct datatype *record = buffer->vendor;

    return record->operations->unpack(record->state, buffer->offset, source, length) == UCS_OK;
}

static void *proxy_start(void *, void *buffer, size_t)
{
    return buffer;
}

static size_t proxy_size(void *state)
{
    const struct buffer *buffer = state;

    return buffer->length;
}

static ucs_status_t proxy_unpack(void *state, size_t offset, const void *source, size_t length)
{
    const struct datatype *record = ((const struct buffer *)state)->vendor;

    return record->operations->unpack(record->state, offset, source, length);
}

static void proxy_finish(void *)
{
}

static ucp_datatype_t proxy_datatype;

static void create_proxy_datatype(void)
{
    const ucp_generic_dt_ops_t operations = {
        .start_unpack = proxy_start,
        .packed_size = proxy_size,
        .unpack = proxy_unpack,
        .finish = proxy_finish,
    };

    if (real.ucp_dt_create_generic(&operations, nullptr, &proxy_datatype) != UCS_OK)
        process_fail("UCX has no memory for a datatype; give the ranks more");
}

ucp_datatype_t datatype_proxy(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_proxy_datatype);
    return proxy_datatype;
}
