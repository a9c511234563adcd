#include "transport/rank/carrier/link_data.h"

#include "transport/rank/rank_process.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A generic datatype is the address of this, with its class in the low bits. */
struct generic_type {
    ucp_generic_dt_ops_t operations;
    void *context;
};

static struct generic_type *generic_of(ucp_datatype_t datatype)
{
    if ((datatype & UCP_DATATYPE_CLASS_MASK) != UCP_DATATYPE_GENERIC)
        return nullptr;
    return (struct generic_type *)(uintptr_t)(datatype - UCP_DATATYPE_GENERIC);
}

ucs_status_t link_data_create_type(const ucp_generic_dt_ops_t *operations, void *context,
                                   ucp_datatype_t *datatype)
{
    struct generic_type *type = process_allocate(sizeof *type);

    *type = (struct generic_type){*operations, context};
    *datatype = (uintptr_t)type + UCP_DATATYPE_GENERIC;
    return UCS_OK;
}

void link_data_destroy_type(ucp_datatype_t datatype)
{
    free(generic_of(datatype));
}

void link_data_open(struct link_data *data, enum buffer_direction direction, const void *memory,
                    size_t count, ucp_datatype_t datatype)
{
    const struct generic_type *type = generic_of(datatype);
    const ucp_dt_iov_t *parts = memory;

    *data = (struct link_data){.datatype = datatype, .memory = (void *)memory, .count = count};
    if (link_data_is_contiguous(data)) {
        data->length = count * (datatype >> UCP_DATATYPE_SHIFT);
    } else if (type) {
        data->state = direction == BUFFER_SEND
                          ? type->operations.start_pack(type->context, memory, count)
                          : type->operations.start_unpack(type->context, data->memory, count);
        data->length = type->operations.packed_size(data->state);
    } else {
        for (size_t i = 0; i < count; i++)
            data->length += parts[i].length;
    }
}

void link_data_close(struct link_data *data)
{
    const struct generic_type *type = generic_of(data->datatype);

    if (type)
        type->operations.finish(data->state);
}

void link_data_pack(const struct link_data *data, char *destination)
{
    const struct generic_type *type = generic_of(data->datatype);
    const ucp_dt_iov_t *parts = data->memory;

    if (data->length == 0)
        return;
    if (link_data_is_contiguous(data))
        memcpy(destination, data->memory, data->length);
    else if (type)
        type->operations.pack(data->state, 0, destination, data->length);
    else
        for (size_t i = 0; i < data->count; i++)
            destination = mempcpy(destination, parts[i].buffer, parts[i].length);
}

static void scatter(const ucp_dt_iov_t *part, const char *source, size_t length)
{
    for (; length > 0; part++) {
        size_t taken = MIN(part->length, length);

        memcpy(part->buffer, source, taken);
        source += taken;
        length -= taken;
    }
}

ucs_status_t link_data_unpack(const struct link_data *data, const char *source, size_t length)
{
    const struct generic_type *type = generic_of(data->datatype);

    if (length == 0)
        return UCS_OK;
    if (type)
        return type->operations.unpack(data->state, 0, source, length);
    if (link_data_is_contiguous(data))
        memcpy(data->memory, source, length);
    else
        scatter(data->memory, source, length);
    return UCS_OK;
}
