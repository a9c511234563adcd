/* How files go from the submit host to a site: as archives (gass/transfer/archive.h) cut into
 * pieces, each named by its SHA-256. The piece is the unit of caching, compressing and resuming.
 *
 * One request carries frames (common/io/frame.h) both ways. The launcher lists steps, from the
 * first on each new request, and the site takes them in order. A frame's number is a file's
 * position in protocol/files.h, or a step's position in that list. */
#ifndef GASS_CACHE_PIECE_H
#define GASS_CACHE_PIECE_H

#include "common/util/schema.h"
#include "gass/transfer/archive.h"

#include <event2/buffer.h>

enum piece_frame {
    /* Steps, by file. The body is a piece's name, as piece_put_step() writes it. */
    PIECE_OFFER = 1, /* the file's archive goes on with this piece */
    PIECE_END,       /* it has no more */
    PIECE_SAME,      /* it is the file numbered `size`; if that is itself, it is in place already */
    PIECE_LACKING,   /* the submit host has no such library */
    /* To the site, by step: the piece, with zstd if that makes it shorter. */
    PIECE_DATA,
    /* From the site, by step, with no body. */
    PIECE_WANT,
    PIECE_GOT,
    /* From the site: offer as this file the library "name" of the program of "subjob", in JSON. */
    PIECE_LIBRARY,
    /* From the site: a transfer of its own is moving. */
    PIECE_BUSY,
};

enum { PIECE_MAX = ARCHIVE_CUT_MAX, PIECE_DIGEST_SIZE = 32, PIECE_LIBRARIES_MAX = 4096 };

struct piece_name {
    unsigned char digest[PIECE_DIGEST_SIZE];
    uint32_t size;
};

struct piece_name piece_name_of(const void *data, size_t size);

void piece_put_step(struct evbuffer *output, enum piece_frame type, uint32_t file,
                    const struct piece_name *name);

/* Take a step's body of `size` bytes. Returns whether it is well formed. */
bool piece_take_name(struct evbuffer *input, size_t size, struct piece_name *name);

/* `packed` has room for `size` bytes. Returns how many it used, or 0 if packing does not pay. */
size_t piece_pack(const void *data, size_t size, void *packed);

/* Given a piece as it was sent, return its content, which is `sent` itself or is put in `room`; or
 * NULL if it is not what `name` says. */
const void *piece_open(const struct piece_name *name, const void *sent, size_t size, void *room);

/* The body of PIECE_LIBRARY, and of a node's request for one. */
struct library_request {
    size_t subjob;
    const char *name;
};
extern const struct schema library_request_schema;

#endif
