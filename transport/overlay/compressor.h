/* Lossless compression of a link's packets, each by itself, where that gets them across sooner. */
#ifndef TRANSPORT_OVERLAY_COMPRESSOR_H
#define TRANSPORT_OVERLAY_COMPRESSOR_H

#include "transport/overlay/packet.h"

/* All zeros is ready for use. */
struct compressor {
    double bytes, seconds; /* of processor time; recent packets count most */
    double declined_at;
};

/* A new packet of this frame type that holds `packet`. nullptr if the packet is short or does not
 * shrink, or if a link of `link_rate` bytes a second would send it faster than it is compressed. */
struct packet *compressor_pack(struct compressor *compressor, const struct packet *packet,
                               uint32_t type, double link_rate);

/* The packet that it holds, or nullptr if it is damaged. */
struct packet *compressor_unpack(const struct packet *packed);

/* Whether this process can do either. */
bool compressor_is_available(void);

#endif
