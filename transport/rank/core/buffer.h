/* The memory that a message is sent from or received into, as a stream of bytes. */
#ifndef TRANSPORT_RANK_CORE_BUFFER_H
#define TRANSPORT_RANK_CORE_BUFFER_H

#include <stddef.h>
#include <sys/uio.h>

enum buffer_direction { BUFFER_SEND, BUFFER_RECEIVE };

/* The longest part of an element that buffer_put() keeps from one call to the next. */
enum { BUFFER_CARRY_MAX = 32 };

/* BUFFER_PACKED has a layout that only the vendor knows: see vendor_pack(). */
enum buffer_kind { BUFFER_CONTIGUOUS, BUFFER_PARTS, BUFFER_PACKED };

struct buffer {
    enum buffer_kind kind;
    size_t length;
    size_t offset; /* how far the stream has come */
    void *vendor;  /* the adapter's own record of it */
    union {
        char *bytes;
        struct {
            const struct iovec *part;
            size_t part_offset;
        };
        struct {
            size_t carried;
            char carry[BUFFER_CARRY_MAX];
        };
    };
};

/* Return the address of the next `length` bytes of the stream, and move past them; or nullptr, with
 * nothing changed, if they are not contiguous. */
char *buffer_claim(struct buffer *buffer, size_t length);

/* Copy out the next bytes, and return how many: `length`, or less to end on a whole element. */
size_t buffer_take(struct buffer *buffer, char *destination, size_t length);

/* Copy in the next bytes. BUFFER_CARRY_MAX bytes before `source` are used as scratch space.
 * Returns false if the datatype refuses the data. */
bool buffer_put(struct buffer *buffer, char *source, size_t length);

#endif
