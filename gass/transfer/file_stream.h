/* A file or folder on its way over a channel, as an archive. It can be resumed on another
 * channel. */
#ifndef GASS_TRANSFER_FILE_STREAM_H
#define GASS_TRANSFER_FILE_STREAM_H

#include "common/io/channel.h"
#include "gass/transfer/archive.h"
#include "gass/transfer/unpacker.h"

/* Where a receiver stands. All zeros is the start. */
struct file_stream_position {
    uint64_t fingerprint, offset;
};

struct shipment {
    const char *path;
    struct baseline baseline;
    struct snapshot *sent;            /* unless nullptr, the files are added once all are sent */
    struct file_stream_position from; /* where to start, if nothing at the path has changed since */
};

/* Take over `channel`, send what is at the path, and close it. The receiver is told if nothing is
 * there, and of any error. */
void file_stream_send(struct channel *channel, const struct shipment *shipment);

enum delivery {
    DELIVERY_DONE,
    DELIVERY_CONFLICT, /* done, but see gass/transfer/commit.h */
    DELIVERY_ABSENT,   /* the sender has nothing at that path */
    DELIVERY_OMITTED,  /* the sender has only unchanged inputs there, and omits them */
    DELIVERY_BROKEN,   /* the channel failed; another may carry on from receiver_position() */
    DELIVERY_EARLIER,  /* the answer was status 409: it was delivered to an earlier process */
    DELIVERY_HELD,     /* all has come, and waits for receiver_land() */
    DELIVERY_FAILED,
};

/* Called from the loop, with the channel gone. It may destroy the receiver, and `why` with it. */
typedef void delivery_handler(void *context, enum delivery outcome, const char *why);

struct receiver *receiver_create(struct event_base *loop, const struct destination *destination,
                                 delivery_handler *handler, void *context);

/* Take over a channel that a sender writes to. */
void receiver_read(struct receiver *receiver, struct channel *channel);

/* The same for a request whose answer is such a stream. */
void receiver_read_answer(struct receiver *receiver, struct channel *request);

/* Call this before the first channel. Resume from what an earlier receiver left in the file `log`,
 * which is open for appending, and append all that arrives. The caller closes `log`. */
void receiver_keep_log(struct receiver *receiver, int log);

/* Have the receiver stop with DELIVERY_HELD, before anything is in its place; and let it go on. */
void receiver_hold(struct receiver *receiver);
void receiver_land(struct receiver *receiver);

/* Receive what is at a path of this machine. */
void receiver_copy(struct receiver *receiver, const struct shipment *shipment);

struct file_stream_position receiver_position(const struct receiver *receiver);

/* Removes whatever has not been committed. Accepts nullptr. */
void receiver_destroy(struct receiver *receiver);

#endif
