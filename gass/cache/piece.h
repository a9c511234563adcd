/* How files go from the submit host to a site: as archives (gass/transfer/archive.h) cut into
 * pieces, each named by its SHA-256. The piece is the unit of caching, compressing and resuming.
 *
 * One request carries frames (common/io/frame.h) both ways. The coordinator sends a list of steps,
 * which starts from the first on each new request, and the site carries them out in order. A
 * frame's number is a file's position in protocol/files.h, or a step's position in that list. */
#ifndef GASS_CACHE_PIECE_H
#define GASS_CACHE_PIECE_H

#include "common/util/schema.h"
#include "gass/transfer/archive.h"

#include <event2/buffer.h>

enum piece_frame {
    /* Steps, to the site; the frame's number is the file's. The body is a piece's name, as
     * piece_put_step() writes it. */
    PIECE_OFFER = 1, /* the file's archive goes on with this piece */
    PIECE_END,       /* the file's archive has no more pieces */
    PIECE_SAME,      /* the same as file number `size`; its own number means already in place */
    PIECE_LACKING,   /* the submit host has no such library */
    /* To the site; the number is the step's. The body is the piece, compressed with zstd if that
     * makes it shorter. */
    PIECE_DATA,
    /* From the site: it lacks, or has received, the piece of the step with this number. No body. */
    PIECE_WANT,
    PIECE_GOT,
    /* From the site: asks for a shared library, to be offered as the file with this number. The
     * body is a struct library_request. */
    PIECE_LIBRARY,
    /* From the site: it is not stalled, but busy with a transfer of its own. */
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

/* Compress into `packed`, which has room for `size` bytes. Returns the compressed size, or 0 if
 * compressing does not pay. */
size_t piece_pack(const void *data, size_t size, void *packed);

/* Given a piece as it was sent, return its content, which is `sent` itself or is put in `room`; or
 * nullptr if it is not what `name` says. */
const void *piece_open(const struct piece_name *name, const void *sent, size_t size, void *room);

/* The body of PIECE_LIBRARY, and of a node's request for one. */
struct library_request {
    size_t subjob;
    const char *name;
};
extern const struct schema library_request_schema;

#endif
