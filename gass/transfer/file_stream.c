#include "gass/transfer/file_stream.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/io/time_slice.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/transfer/archive.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* A stream is frames: BEGIN with a position, and then DATA; or at any point one of the others. */
enum {
    FILE_STREAM_BEGIN = 1,
    FILE_STREAM_DATA,
    FILE_STREAM_ABSENT,
    FILE_STREAM_ERROR,
    FILE_STREAM_OMITTED
};

/* Just under a power of two, which is what libevent allocates. */
enum { BLOCK_SIZE = (256 << 10) - 256 };

struct sender {
    struct channel *channel;
    struct task *scanner;
    struct archive *archive;
    struct snapshot *sent;
    struct file_stream_position position;
    bool begun;
};

struct receiver {
    struct event_base *loop;
    struct destination destination;
    delivery_handler *handler;
    void *context;
    struct task *worker;
    struct channel *channel;
    bool is_answer, holds;
    struct unpacker *unpacker;
    struct file_stream_position position;
    size_t data_left; /* of the frame at hand */
    int log;          /* the fingerprint and then the archive so far; or -1 */
    struct error why;
};

static void put_text(struct channel *channel, uint32_t type, const char *text)
{
    frame_put(channel->output, (struct frame){type, 0, (uint32_t)strlen(text)}, text);
}

static void begin_sending(struct sender *sender)
{
    struct file_stream_position *position = &sender->position;
    uint64_t fingerprint = archive_fingerprint(sender->archive);

    if (position->fingerprint != fingerprint || position->offset > archive_size(sender->archive))
        *position = (struct file_stream_position){fingerprint, 0};
    const uint64_t body[] = {htobe64(fingerprint), htobe64(position->offset)};
    frame_put(sender->channel->output, (struct frame){FILE_STREAM_BEGIN, 0, sizeof body}, body);
    sender->begun = true;
}

static int send_block(struct sender *sender, struct error *err)
{
    uint32_t size = MIN(archive_size(sender->archive) - sender->position.offset, BLOCK_SIZE);
    struct evbuffer_iovec space;

    if (evbuffer_reserve_space(sender->channel->output, FRAME_HEADER_SIZE + size, &space, 1) != 1)
        xcheck(nullptr);
    frame_encode((struct frame){FILE_STREAM_DATA, 0, size}, space.iov_base);
    if (archive_read(sender->archive, sender->position.offset,
                     (char *)space.iov_base + FRAME_HEADER_SIZE, size, err)
        < 0)
        return -1;
    space.iov_len = FRAME_HEADER_SIZE + size;
    sender->position.offset += size;
    return evbuffer_commit_space(sender->channel->output, &space, 1);
}

/* Returns 1 when all is sent, 0 while there is more, or -1. */
static int send_some(struct sender *sender, struct error *err)
{
    int scanned = archive_scan(sender->archive, err);

    if (scanned == 0)
        time_slice_continue(sender->scanner);
    if (scanned <= 0)
        return scanned;
    if (archive_lacks_match(sender->archive)) {
        put_text(sender->channel, FILE_STREAM_ABSENT, "nothing matches the pattern");
        return 1;
    }
    if (archive_is_omitted(sender->archive)) {
        put_text(sender->channel, FILE_STREAM_OMITTED, "");
        return 1;
    }
    if (!sender->begun)
        begin_sending(sender);
    while (sender->position.offset < archive_size(sender->archive)) {
        if (!channel_has_room(sender->channel))
            return 0;
        if (send_block(sender, err) < 0)
            return -1;
    }
    if (sender->sent)
        snapshot_add_all(sender->sent, archive_snapshot(sender->archive));
    return 1;
}

static void continue_sending(void *context)
{
    struct sender *sender = context;
    struct error err;
    int result = sender->channel->failure ? 1 : send_some(sender, &err);

    if (result == 0)
        return;
    if (result < 0)
        put_text(sender->channel, FILE_STREAM_ERROR, err.text);
    channel_close(sender->channel);
    archive_destroy(sender->archive);
    snapshot_release(sender->sent);
    task_destroy(sender->scanner);
    free(sender);
}

void file_stream_send(struct channel *channel, const struct shipment *shipment)
{
    static const struct channel_handlers handlers = {continue_sending, continue_sending,
                                                     continue_sending};
    struct error err;
    struct archive *archive = archive_open(shipment->path, shipment->baseline, &err);

    if (!archive) {
        put_text(channel, errno == ENOENT ? FILE_STREAM_ABSENT : FILE_STREAM_ERROR, err.text);
        channel_close(channel);
        return;
    }
    struct sender *sender = xcalloc(1, sizeof *sender);
    *sender = (struct sender){.channel = channel,
                              .archive = archive,
                              .sent = snapshot_hold(shipment->sent),
                              .position = shipment->from};
    sender->scanner = task_create(channel->loop, continue_sending, sender);
    channel_watch(channel, &handlers, sender);
}

static void conclude(struct receiver *receiver, enum delivery outcome)
{
    channel_close(receiver->channel);
    receiver->channel = nullptr;
    task_cancel(receiver->worker);
    if (outcome != DELIVERY_BROKEN && outcome != DELIVERY_HELD) {
        unpacker_destroy(receiver->unpacker);
        receiver->unpacker = nullptr;
    }
    receiver->handler(receiver->context, outcome, receiver->why.text);
}

static void give_up(struct receiver *receiver, enum delivery outcome)
{
    channel_drop(&receiver->channel);
    conclude(receiver, outcome);
}

/* If the log cannot be written, a later receiver merely resumes from further back. */
static void add_to_log(struct receiver *receiver, const void *data, size_t size)
{
    if (receiver->log >= 0 && file_write_all(receiver->log, data, size) < 0)
        receiver->log = -1;
}

static int take_beginning(struct receiver *receiver)
{
    uint64_t body[2];

    evbuffer_remove(receiver->channel->input, body, sizeof body);
    struct file_stream_position position = {be64toh(body[0]), be64toh(body[1])};
    if (position.offset == 0) {
        unpacker_destroy(receiver->unpacker);
        receiver->unpacker = unpacker_create(&receiver->destination);
        receiver->position = position;
        if (receiver->log >= 0 && ftruncate(receiver->log, 0) < 0)
            receiver->log = -1;
        add_to_log(receiver, &body[0], sizeof body[0]);
    }
    if (position.offset != receiver->position.offset || !receiver->unpacker)
        return error_set(&receiver->why, "it was resumed from the wrong place");
    return 0;
}

static int take_data(struct receiver *receiver)
{
    struct evbuffer *input = receiver->channel->input;
    size_t size = MIN(evbuffer_get_contiguous_space(input), receiver->data_left);
    ssize_t taken = unpacker_feed(receiver->unpacker, evbuffer_pullup(input, (ssize_t)size), size,
                                  &receiver->why);

    if (taken < 0)
        return -1;
    add_to_log(receiver, evbuffer_pullup(input, taken), (size_t)taken);
    evbuffer_drain(input, (size_t)taken);
    receiver->data_left -= (size_t)taken;
    receiver->position.offset += (uint64_t)taken;
    return 0;
}

/* Returns DELIVERY_DONE to carry on. */
static enum delivery take_frame(struct receiver *receiver, struct frame frame)
{
    struct error *why = &receiver->why;

    if (frame.type == FILE_STREAM_DATA && receiver->unpacker) {
        receiver->data_left = frame.size;
        return DELIVERY_DONE;
    }
    if (frame.type == FILE_STREAM_BEGIN && frame.size == 2 * sizeof(uint64_t))
        return take_beginning(receiver) < 0 ? DELIVERY_FAILED : DELIVERY_DONE;
    if (frame.type == FILE_STREAM_OMITTED)
        return DELIVERY_OMITTED;
    *why = (struct error){"what was sent is malformed"};
    if ((frame.type == FILE_STREAM_ABSENT || frame.type == FILE_STREAM_ERROR)
        && frame.size < sizeof why->text) {
        evbuffer_remove(receiver->channel->input, why->text, frame.size);
        why->text[frame.size] = '\0';
    }
    return frame.type == FILE_STREAM_ABSENT ? DELIVERY_ABSENT : DELIVERY_FAILED;
}

static void land(struct receiver *receiver)
{
    enum commit_result result = unpacker_commit(receiver->unpacker, &receiver->why);

    if (result == COMMIT_MORE)
        time_slice_continue(receiver->worker);
    else if (result == COMMIT_FAILED)
        conclude(receiver, DELIVERY_FAILED);
    else
        conclude(receiver, result == COMMIT_DONE ? DELIVERY_DONE : DELIVERY_CONFLICT);
}

static void await_input(struct receiver *receiver)
{
    const struct channel *channel = receiver->channel;

    if (!channel->failure && !channel->input_ended)
        return;
    error_format(&receiver->why, "%s", channel->failure ? channel->failure : "it was cut short");
    give_up(receiver, channel->failure ? DELIVERY_BROKEN : DELIVERY_FAILED);
}

static bool answer_has_started(struct receiver *receiver)
{
    struct channel *channel = receiver->channel;
    int started = receiver->is_answer ? rest_check_start(channel, &receiver->why) : 1;

    if (started >= 0)
        return started;
    /* Status 502 comes from a relaying process that has lost its connection to the sender. */
    if (channel->failure || http_status(channel) == 502)
        give_up(receiver, DELIVERY_BROKEN);
    else
        give_up(receiver, http_status(channel) == 409 ? DELIVERY_EARLIER : DELIVERY_FAILED);
    return false;
}

static void continue_receiving(void *context)
{
    struct receiver *receiver = context;
    struct frame frame;

    if (receiver->channel && !answer_has_started(receiver))
        return;
    for (double until = time_slice_begin();
         !receiver->unpacker || !unpacker_has_all(receiver->unpacker);) {
        enum delivery outcome = DELIVERY_DONE;
        if (!receiver->channel) {
            conclude(receiver, DELIVERY_FAILED);
            return;
        }
        if (!time_slice_lasts(until)) {
            time_slice_continue(receiver->worker);
            return;
        }
        if (receiver->data_left && evbuffer_get_length(receiver->channel->input)) {
            outcome = take_data(receiver) < 0 ? DELIVERY_FAILED : DELIVERY_DONE;
        } else if (!receiver->data_left && frame_take(receiver->channel, &frame)) {
            outcome = take_frame(receiver, frame);
        } else {
            await_input(receiver);
            return;
        }
        if (outcome != DELIVERY_DONE) {
            give_up(receiver, outcome);
            return;
        }
    }
    if (receiver->holds)
        conclude(receiver, DELIVERY_HELD);
    else
        land(receiver);
}

struct receiver *receiver_create(struct event_base *loop, const struct destination *destination,
                                 delivery_handler *handler, void *context)
{
    struct receiver *receiver = xcalloc(1, sizeof *receiver);

    *receiver = (struct receiver){.loop = loop,
                                  .destination = *destination,
                                  .handler = handler,
                                  .context = context,
                                  .log = -1};
    receiver->destination.path = xstrdup(destination->path);
    receiver->destination.sender = xstrdup(destination->sender);
    receiver->destination.key = xstrdup(destination->key);
    json_incref(destination->filter);
    receiver->worker = task_create(loop, continue_receiving, receiver);
    return receiver;
}

void receiver_read(struct receiver *receiver, struct channel *channel)
{
    static const struct channel_handlers handlers = {continue_receiving, nullptr,
                                                     continue_receiving};

    channel_destroy(receiver->channel);
    receiver->channel = channel;
    receiver->is_answer = false;
    receiver->data_left = 0;
    channel_watch(channel, &handlers, receiver);
}

void receiver_read_answer(struct receiver *receiver, struct channel *request)
{
    channel_end(request);
    receiver_read(receiver, request);
    receiver->is_answer = true;
}

/* Returns whether the whole log was valid, and the archive is still incomplete. */
static bool replay_log(struct receiver *receiver)
{
    uint64_t fingerprint, *offset = &receiver->position.offset;
    char *block = xcalloc(BLOCK_SIZE, 1);
    ssize_t size = pread(receiver->log, &fingerprint, sizeof fingerprint, 0);
    bool sound = size == sizeof fingerprint;

    receiver->position.fingerprint = sound ? be64toh(fingerprint) : 0;
    while (sound
           && (size = pread(receiver->log, block, BLOCK_SIZE,
                            (off_t)(sizeof fingerprint + *offset)))) {
        size =
            size < 0 ? -1 : unpacker_feed(receiver->unpacker, block, (size_t)size, &receiver->why);
        sound = size >= 0;
        *offset += (uint64_t)size;
    }
    free(block);
    return sound && !unpacker_has_all(receiver->unpacker);
}

void receiver_keep_log(struct receiver *receiver, int log)
{
    receiver->log = log;
    receiver->unpacker = unpacker_create(&receiver->destination);
    if (replay_log(receiver))
        return;
    unpacker_destroy(receiver->unpacker);
    receiver->unpacker = nullptr;
    receiver->position = (struct file_stream_position){};
}

void receiver_hold(struct receiver *receiver)
{
    receiver->holds = true;
}

void receiver_land(struct receiver *receiver)
{
    receiver->holds = false;
    task_soon(receiver->worker);
}

void receiver_copy(struct receiver *receiver, const struct shipment *shipment)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        error_format(&receiver->why, "cannot copy %s: %m", shipment->path);
        task_soon(receiver->worker);
        return;
    }
    file_stream_send(socket_channel_open(receiver->loop, pair[0], nullptr), shipment);
    receiver_read(receiver, socket_channel_open(receiver->loop, pair[1], nullptr));
}

struct file_stream_position receiver_position(const struct receiver *receiver)
{
    return receiver->position;
}

void receiver_destroy(struct receiver *receiver)
{
    if (!receiver)
        return;
    channel_destroy(receiver->channel);
    unpacker_destroy(receiver->unpacker);
    task_destroy(receiver->worker);
    free((char *)receiver->destination.path);
    free((char *)receiver->destination.sender);
    free((char *)receiver->destination.key);
    json_decref(receiver->destination.filter);
    free(receiver);
}
