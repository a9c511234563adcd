#include "transport/rank/core/buffer.h"

#include "transport/rank/core/vendor.h"

#include <string.h>

/* How many contiguous bytes follow the stream's position, which must not be at the end. */
static size_t left_in_part(struct buffer *buffer)
{
    while (buffer->part_offset == buffer->part->iov_len) {
        buffer->part++;
        buffer->part_offset = 0;
    }
    return buffer->part->iov_len - buffer->part_offset;
}

char *buffer_claim(struct buffer *buffer, size_t length)
{
    char *place;

    if (length == 0 || buffer->kind == BUFFER_PACKED)
        return nullptr;
    if (buffer->kind == BUFFER_CONTIGUOUS) {
        place = buffer->bytes + buffer->offset;
    } else {
        if (left_in_part(buffer) < length)
            return nullptr;
        place = (char *)buffer->part->iov_base + buffer->part_offset;
        buffer->part_offset += length;
    }
    buffer->offset += length;
    return place;
}

static void copy_parts(struct buffer *buffer, enum buffer_direction direction, char *outside,
                       size_t length)
{
    while (length > 0) {
        size_t together = buffer->kind == BUFFER_PARTS ? left_in_part(buffer) : length;
        size_t step = together < length ? together : length;
        char *inside = buffer_claim(buffer, step);

        if (direction == BUFFER_SEND)
            memcpy(outside, inside, step);
        else
            memcpy(inside, outside, step);
        outside += step;
        length -= step;
    }
}

size_t buffer_take(struct buffer *buffer, char *destination, size_t length)
{
    if (buffer->kind != BUFFER_PACKED) {
        copy_parts(buffer, BUFFER_SEND, destination, length);
    } else if (length > 0) {
        length = vendor_pack(buffer, destination, length);
        buffer->offset += length;
    }
    return length;
}

/* A sender with another datatype may cut an element in two. MPICH refuses such data without
 * saying how much of it was whole, so that is found by trial, and the rest is carried over. */
static bool unpack_whole_elements(struct buffer *buffer, char *source, size_t length)
{
    source -= buffer->carried;
    length += buffer->carried;
    memcpy(source, buffer->carry, buffer->carried);
    for (size_t rest = 0; rest <= BUFFER_CARRY_MAX; rest++) {
        if (rest == length || vendor_unpack(buffer, source, length - rest)) {
            buffer->offset += length - rest;
            buffer->carried = rest;
            memcpy(buffer->carry, source + length - rest, rest);
            return true;
        }
    }
    return false;
}

bool buffer_put(struct buffer *buffer, char *source, size_t length)
{
    if (buffer->kind == BUFFER_PACKED)
        return unpack_whole_elements(buffer, source, length);
    copy_parts(buffer, BUFFER_RECEIVE, source, length);
    return true;
}
