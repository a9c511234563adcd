/* The memory of one send or receive on the link, in any of UCX's three kinds of datatype. */
#ifndef TRANSPORT_RANK_CARRIER_LINK_DATA_H
#define TRANSPORT_RANK_CARRIER_LINK_DATA_H

#include "transport/rank/core/buffer.h"

#include <ucp/api/ucp.h>

struct link_data {
    ucp_datatype_t datatype;
    void *memory;
    size_t count;
    size_t length; /* in bytes */
    void *state;   /* of a generic datatype */
};

/* As ucp_dt_create_generic() and ucp_dt_destroy(). */
ucs_status_t link_data_create_type(const ucp_generic_dt_ops_t *operations, void *context,
                                   ucp_datatype_t *datatype);
void link_data_destroy_type(ucp_datatype_t datatype);

void link_data_open(struct link_data *data, enum buffer_direction direction, const void *memory,
                    size_t count, ucp_datatype_t datatype);
void link_data_close(struct link_data *data);

static inline bool link_data_is_contiguous(const struct link_data *data)
{
    return (data->datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG;
}

/* Copy out all of it. */
void link_data_pack(const struct link_data *data, char *destination);

/* Copy in its first `length` bytes. */
ucs_status_t link_data_unpack(const struct link_data *data, const char *source, size_t length);

#endif
