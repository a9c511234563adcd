#include "transport/rank/collectives/data.h"

#include "transport/rank/heap.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { COPY_CHUNK = 64 << 10 };

enum direction { PACK, UNPACK };

static const struct element BYTE = {MPI_BYTE, 1, 1, 0, 1, true};

static int combiner_of(MPI_Datatype type)
{
    MPI_Count integers, addresses, counts, types;
    int combiner;

    mpi.Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &combiner);
    return combiner;
}

/* A type without gaps may still list its bytes out of order, unless it is built like this. */
static bool is_plain_array(MPI_Datatype type)
{
    int combiner = combiner_of(type), integer;
    MPI_Aint address;
    MPI_Count count;
    MPI_Datatype inner;

    if (combiner != MPI_COMBINER_CONTIGUOUS && combiner != MPI_COMBINER_DUP)
        return combiner == MPI_COMBINER_NAMED;
    mpi.Type_get_contents_c(type, 1, 1, 1, 1, &integer, &address, &count, &inner);
    int inner_combiner = combiner_of(inner);
    bool plain = is_plain_array(inner);
    bool predefined =
        inner_combiner == MPI_COMBINER_NAMED || inner_combiner == MPI_COMBINER_F90_REAL
        || inner_combiner == MPI_COMBINER_F90_COMPLEX || inner_combiner == MPI_COMBINER_F90_INTEGER;
    if (!predefined)
        mpi.Type_free(&inner);
    return plain;
}

struct element data_element(MPI_Datatype type)
{
    struct element element = {.type = type};
    MPI_Count lb;

    mpi.Type_size_c(type, &element.size);
    mpi.Type_get_extent_c(type, &lb, &element.extent);
    mpi.Type_get_true_extent_c(type, &element.true_lb, &element.true_extent);
    element.dense = element.size == element.extent && is_plain_array(type);
    return element;
}

struct data data_bytes(void *base, size_t size)
{
    return (struct data){base, (MPI_Count)size, &BYTE};
}

struct data data_slice(struct data data, MPI_Count first, MPI_Count count)
{
    uintptr_t base = (uintptr_t)data.base + (uintptr_t)(first * data.element->extent);

    return (struct data){(char *)base, count, data.element};
}

size_t data_size(struct data data)
{
    return (size_t)(data.count * data.element->size);
}

size_t data_footprint(struct data data, MPI_Count *start)
{
    MPI_Count last = (data.count - 1) * data.element->extent;

    *start = data.element->true_lb + MIN(last, 0);
    return (size_t)(data.element->true_extent + llabs(last));
}

static void convert(enum direction direction, struct data data, char *packed)
{
    MPI_Count size = (MPI_Count)data_size(data), position = 0;
    MPI_Datatype type = data.element->type, shifted = MPI_DATATYPE_NULL;

    /* MPICH 4.0 refuses to pack from MPI_BOTTOM, so name the same memory from another base. */
    if (!data.base) {
        MPI_Count back = -(MPI_Count)(uintptr_t)&BYTE;
        mpi.Type_create_hindexed_c(1, &data.count, &back, type, &shifted);
        mpi.Type_commit(&shifted);
        type = shifted;
        data.base = (char *)&BYTE;
        data.count = 1;
    }
    if (direction == PACK)
        mpi.Pack_c(data.base, data.count, type, packed, size, &position, MPI_COMM_SELF);
    else
        mpi.Unpack_c(packed, size, &position, data.base, data.count, type, MPI_COMM_SELF);
    if (shifted != MPI_DATATYPE_NULL)
        mpi.Type_free(&shifted);
}

/* Move up to `size` bytes of the element that the stream is at, and return how many. */
static size_t move_part(struct stream *stream, enum direction direction, char *packed, size_t size)
{
    size_t whole = (size_t)stream->data.element->size, done = stream->position % whole;
    struct data element = data_slice(stream->data, (MPI_Count)(stream->position / whole), 1);

    size = MIN(size, whole - done);
    if (!stream->partial) {
        /* Pack the element even when unpacking, in case the data ends before the element does. */
        stream->partial = heap_resize(nullptr, whole);
        convert(PACK, element, stream->partial);
    }
    if (direction == PACK)
        memcpy(packed, stream->partial + done, size);
    else
        memcpy(stream->partial + done, packed, size);
    if (done + size == whole) {
        if (direction == UNPACK)
            convert(UNPACK, element, stream->partial);
        stream_close(stream);
    }
    return size;
}

static size_t move_some(struct stream *stream, enum direction direction, char *packed, size_t size)
{
    size_t whole = (size_t)stream->data.element->size;

    if (stream->data.element->dense) {
        char *own = stream->data.base + stream->position;
        memmove(direction == PACK ? packed : own, direction == PACK ? own : packed, size);
        return size;
    }
    if (stream->partial || size < whole)
        return move_part(stream, direction, packed, size);
    struct data elements =
        data_slice(stream->data, (MPI_Count)(stream->position / whole), (MPI_Count)(size / whole));
    convert(direction, elements, packed);
    return data_size(elements);
}

static void move(struct stream *stream, enum direction direction, char *packed, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t moved = move_some(stream, direction, packed + done, size - done);
        stream->position += moved;
        done += moved;
    }
}

void stream_read(struct stream *stream, char *to, size_t size)
{
    move(stream, PACK, to, size);
}

void stream_write(struct stream *stream, const char *from, size_t size)
{
    move(stream, UNPACK, (char *)from, size);
}

void stream_close(struct stream *stream)
{
    free(stream->partial);
    stream->partial = nullptr;
}

static void copy_in_chunks(struct stream *to, struct stream *from, size_t size)
{
    char *chunk = heap_resize(nullptr, MIN(size, COPY_CHUNK));

    for (size_t done = 0; done < size; done += COPY_CHUNK) {
        stream_read(from, chunk, MIN(size - done, COPY_CHUNK));
        stream_write(to, chunk, MIN(size - done, COPY_CHUNK));
    }
    free(chunk);
}

void data_copy(struct data to, struct data from)
{
    struct stream writer = {.data = to}, reader = {.data = from};
    size_t size = data_size(from);

    if (from.element->dense)
        stream_write(&writer, from.base, size);
    else if (to.element->dense)
        stream_read(&reader, to.base, size);
    else
        copy_in_chunks(&writer, &reader, size);
    if (writer.partial) /* `from` ended within an element of `to` */
        convert(UNPACK, data_slice(to, (MPI_Count)size / to.element->size, 1), writer.partial);
    stream_close(&writer);
    stream_close(&reader);
}
