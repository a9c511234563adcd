/* All that the core asks of the adapter to a site's own network library. The core routes messages
 * between sites and knows no type of UCX's or MPI's; the adapter defines these functions, and
 * embeds the core's structs in its own. Each is called under the gateway lock. */
#ifndef TRANSPORT_RANK_CORE_VENDOR_H
#define TRANSPORT_RANK_CORE_VENDOR_H

#include "transport/rank/core/rank_request.h"

/* The mailbox with this number, which is the same in all ranks; or nullptr. */
struct mailbox *vendor_mailbox(unsigned index);

/* A routed message wants this posted receive, so take it back from the site's own network. Returns
 * false if a message from within the site has got there first. */
bool vendor_withdraw(struct request *request);

/* A receive that hands this active message to its handler when it is whole; nullptr if there is no
 * such handler. */
struct request *vendor_receive_active(struct mailbox *mailbox, const struct wire_header *envelope);

/* End the rank if the processor cannot reach the buffer's memory. */
void vendor_require_host(const struct buffer *buffer);

/* For a BUFFER_PACKED, at its offset. Packing returns how many bytes it made, which may be fewer to
 * end on a whole element. Unpacking returns false unless it was given whole elements. */
size_t vendor_pack(struct buffer *buffer, char *destination, size_t length);
bool vendor_unpack(struct buffer *buffer, const char *source, size_t length);

#endif
