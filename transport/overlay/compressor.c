#include "transport/overlay/compressor.h"

#include "common/util/units.h"
#include "common/util/zstd_library.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { LEVEL = 1, PACKET_MIN = 2 << 10, SAMPLES = 4, SAMPLE_SIZE = 1 << 10 };
/* The same thread must also encrypt and send. */
static const double SPEED_MARGIN = 1.5;
static const double MEMORY = 0.9, RETRY_SECONDS = 1;

/* A process has one loop, so its links can share these. */
static ZSTD_CCtx *packing;
static ZSTD_DCtx *unpacking;

bool compressor_is_available(void)
{
    if (!packing && ZSTD_FUNCTION(ZSTD_createCCtx)) {
        packing = ZSTD_FUNCTION(ZSTD_createCCtx)();
        unpacking = ZSTD_FUNCTION(ZSTD_createDCtx)();
    }
    return packing && unpacking;
}

static double processor_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static size_t room_for(size_t size)
{
    return size - size / 8;
}

/* Returns 0 if the data does not fit room_for() its size. */
static size_t compress(void *into, const void *data, size_t size)
{
    size_t used =
        ZSTD_FUNCTION(ZSTD_compressCCtx)(packing, into, room_for(size), data, size, LEVEL);

    return used <= room_for(size) ? used : 0;
}

static bool sample_shrinks(const struct packet *packet)
{
    unsigned char sample[SAMPLES * SAMPLE_SIZE], packed[sizeof sample];

    if (packet->size < 4 * sizeof sample)
        return true;
    for (size_t i = 0; i < SAMPLES; i++)
        memcpy(sample + i * SAMPLE_SIZE, packet->bytes + packet->size / SAMPLES * i + SAMPLE_SIZE,
               SAMPLE_SIZE);
    return compress(packed, sample, sizeof sample);
}

/* Other data may compress faster, so one packet is tried now and then. */
static bool is_fast_enough(struct compressor *compressor, double link_rate)
{
    if (compressor->bytes >= SPEED_MARGIN * link_rate * compressor->seconds)
        return true;
    if (time_monotonic() < compressor->declined_at + RETRY_SECONDS)
        return false;
    *compressor = (struct compressor){.declined_at = time_monotonic()};
    return true;
}

struct packet *compressor_pack(struct compressor *compressor, const struct packet *packet,
                               uint32_t type, double link_rate)
{
    if (packet->size < PACKET_MIN || isinf(link_rate) || !is_fast_enough(compressor, link_rate)
        || !compressor_is_available() || !sample_shrinks(packet))
        return nullptr;
    struct frame frame = {type, (uint32_t)packet->size, (uint32_t)room_for(packet->size)};
    struct packet *packed = packet_create(frame);
    double began = processor_time();
    frame.size = (uint32_t)compress(packed->bytes + FRAME_HEADER_SIZE, packet->bytes, packet->size);
    compressor->seconds = MEMORY * compressor->seconds + processor_time() - began;
    compressor->bytes = MEMORY * compressor->bytes + (double)packet->size;
    if (!frame.size) {
        packet_release(packed);
        return nullptr;
    }
    frame_encode(frame, packed->bytes);
    packed->size = FRAME_HEADER_SIZE + frame.size;
    return packed;
}

struct packet *compressor_unpack(const struct packet *packed)
{
    struct frame frame = packet_frame(packed);
    size_t size = frame.number;

    if (size < FRAME_HEADER_SIZE || size > FRAME_BODY_MAX || !compressor_is_available())
        return nullptr;
    struct packet *packet = packet_create((struct frame){.size = frame.number - FRAME_HEADER_SIZE});
    size_t got = ZSTD_FUNCTION(ZSTD_decompressDCtx)(unpacking, packet->bytes, size,
                                                    packed->bytes + FRAME_HEADER_SIZE, frame.size);
    if (got == size && packet_is_whole(packet))
        return packet;
    packet_release(packet);
    return nullptr;
}
