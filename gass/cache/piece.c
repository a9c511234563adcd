#include "gass/cache/piece.h"

#include "common/io/frame.h"
#include "common/util/memory.h"
#include "common/util/zstd_library.h"

#include <endian.h>
#include <openssl/evp.h>
#include <string.h>

/* Packing a small piece saves no round trip, and would cost every launch the loading of zstd. */
enum { PACKED_MIN = 64 << 10, LEVEL = 1 };

struct piece_name piece_name_of(const void *data, size_t size)
{
    struct piece_name name = {.size = (uint32_t)size};

    if (!EVP_Digest(data, size, name.digest, nullptr, EVP_sha256(), nullptr))
        xcheck(nullptr);
    return name;
}

void piece_put_step(struct evbuffer *output, enum piece_frame type, uint32_t file,
                    const struct piece_name *name)
{
    struct piece_name sent = *name;

    sent.size = htobe32(name->size);
    frame_put(output, (struct frame){type, file, sizeof sent}, &sent);
}

bool piece_take_name(struct evbuffer *input, size_t size, struct piece_name *name)
{
    if (size != sizeof *name)
        return false;
    evbuffer_remove(input, name, size);
    name->size = be32toh(name->size);
    return true;
}

/* zstd gives up quickly on what will not shrink, and fails once it has filled the room. */
size_t piece_pack(const void *data, size_t size, void *packed)
{
    size_t room = size - size / 8;

    if (size < PACKED_MIN || !ZSTD_FUNCTION(ZSTD_compress))
        return 0;
    size_t used = ZSTD_FUNCTION(ZSTD_compress)(packed, room, data, size, LEVEL);
    return used <= room ? used : 0;
}

const void *piece_open(const struct piece_name *name, const void *sent, size_t size, void *room)
{
    if (size < name->size) {
        if (!ZSTD_FUNCTION(ZSTD_decompress)
            || ZSTD_FUNCTION(ZSTD_decompress)(room, name->size, sent, size) != name->size)
            return nullptr;
        sent = room;
    } else if (size > name->size) {
        return nullptr;
    }
    struct piece_name found = piece_name_of(sent, name->size);
    return memcmp(found.digest, name->digest, sizeof found.digest) == 0 ? sent : nullptr;
}

SCHEMA(library_request, FIELD(library_request, subjob), FIELD(library_request, name));
